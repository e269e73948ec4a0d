"""Causes found in a pod's status and logs."""

import re
from collections.abc import Iterator

from nightrig.kube import objects
from nightrig.kube.diagnosis.findings import Finding, log_lines, normalize
from nightrig.kube.evidence import Evidence, container_statuses, shorten_middle
from nightrig.kube.objects import Object

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_ORDINARY_WAITING = ("ContainerCreating", "PodInitializing", "CrashLoopBackOff")
_OOM = "OOMKilled"
_OWN_GATES = "nightrig.io/"


def problems(pod: Object, evidence: Evidence) -> Iterator[Finding]:
    title = objects.title(pod)
    scheduled = objects.condition(pod, "PodScheduled") or {}
    if scheduled.get("reason") == "Unschedulable":
        why = scheduled.get("message")
        yield Finding(title, ("unschedulable", why), f"{title} is unschedulable: {why}")
    if reason := objects.get_in(pod, "status", "reason"):
        text = f"{title} was ended: {reason}. {pod['status'].get('message', '')}".strip()
        yield Finding(title, ("ended", reason), text)
    if crashed := _crash_logged_by_sidecar(pod, evidence):
        yield crashed
        return
    # A sidecar may crash when the container beside it cannot start.
    for status in sorted(container_statuses(pod), key=lambda each: bool(_termination(each))):
        yield from _container_problems(pod, status, evidence)
        if _is_pulling(pod, status, evidence):
            image = status["image"]
            text = f"{title} is still pulling the image {image}. Raise the timeout param, or use a nearer registry."
            yield Finding(title, ("pulling", image), text)


def explains_its_owners(pod: Object) -> bool:
    """Whether the pod crashed for good, or the scenario made it fail. A restarted pod may be healthy again."""
    is_driven = any(
        each["name"].startswith(_OWN_GATES) for each in objects.get_in(pod, "spec", "schedulingGates") or []
    )
    has_crashed = any(_termination(each).get("exitCode") for each in container_statuses(pod))
    return objects.get_in(pod, "status", "phase") == "Failed" and (is_driven or has_crashed)


def stalls(pod: Object, evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for a pod that is not scheduled, or for a Job's pod that is still running."""
    title, spec = objects.title(pod), pod["spec"]
    gates = [each["name"] for each in spec.get("schedulingGates") or []]
    if foreign := ", ".join(each for each in gates if not each.startswith(_OWN_GATES)):
        yield Finding(title, ("gated", foreign), f"{title} is held by the scheduling gate {foreign}.")
    elif not gates and not spec.get("nodeName"):
        name = spec.get("schedulerName")
        yield Finding(title, ("unscheduled", name), f"{title} has no node: the scheduler {name} has not looked at it.")
    if not any(each["kind"] == "Job" for each in objects.owners(pod)):
        return
    for status in container_statuses(pod):
        if "running" in status.get("state", {}):
            logged = _last_lines(evidence, pod, status["name"])
            ending = f". Its log ends:\n{logged}" if logged else ", and has logged nothing."
            text = f"Container {status['name']} of {title} is still running{ending}"
            yield Finding(title, ("running", status["name"]), text)


def _is_pulling(pod: Object, status: Object, evidence: Evidence) -> bool:
    if objects.get_in(status, "state", "waiting", "reason") not in ("ContainerCreating", "PodInitializing"):
        return False
    own = [each for each in evidence.events if each.subject_uid == objects.uid(pod)]
    reasons = {each.reason for each in own if f'"{status.get("image")}"' in each.message}
    return "Pulling" in reasons and "Pulled" not in reasons


def _crash_logged_by_sidecar(pod: Object, evidence: Evidence) -> Finding | None:
    """Return one finding for two exits, where a sidecar captures the program's output and exits with it."""
    ended_by_name = {
        each["name"]: _termination(each) for each in container_statuses(pod) if _termination(each).get("exitCode")
    }
    logged = {
        name: _last_lines(evidence, pod, name) or ended.get("message", "") for name, ended in ended_by_name.items()
    }
    if sorted(map(bool, logged.values())) != [False, True] or any(
        e.get("reason") == _OOM for e in ended_by_name.values()
    ):
        return None
    title, (crashed, sidecar) = objects.title(pod), sorted(logged, key=logged.__getitem__)
    code = ended_by_name[crashed]["exitCode"]
    text = f"Container {crashed} of {title} exited with code {code}. The log of {sidecar} ends:\n{logged[sidecar]}"
    return Finding(title, ("exit", crashed, code, normalize("\n".join(logged[sidecar].splitlines()[-2:]), title)), text)


def _termination(status: Object) -> Object:
    return objects.get_in(status, "state", "terminated") or objects.get_in(status, "lastState", "terminated") or {}


def _container_problems(pod: Object, status: Object, evidence: Evidence) -> Iterator[Finding]:
    title, name = objects.title(pod), status["name"]
    waiting = objects.get_in(status, "state", "waiting") or {}
    ended = _termination(status)
    container, message = f"Container {name} of {title}", waiting.get("message", "")
    if waiting.get("reason") in _PULL_FAILURES:
        image, detail = status.get("image"), shorten_middle(message, 400)
        yield Finding(title, ("pull", image), f"{title} cannot pull the image {image} ({waiting['reason']}): {detail}")
    elif waiting and waiting.get("reason") not in _ORDINARY_WAITING:
        text = f"{container} cannot start ({waiting.get('reason')}): {message}"
        yield Finding(title, ("start", name, normalize(message, title)), text)
    elif ended.get("reason") == _OOM:
        yield Finding(title, ("memory", name), f"{container} ran out of memory (OOMKilled){_memory_limit(pod, name)}.")
    elif code := ended.get("exitCode"):
        logged = _last_lines(evidence, pod, name) or ended.get("message", "")
        text = f"{container} exited with code {code}" + (f":\n{logged}" if logged else ".")
        yield Finding(title, ("exit", name, code, normalize(logged.rpartition("\n")[2], title)), text)


def _memory_limit(pod: Object, name: str) -> str:
    containers = [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]
    limits = [objects.get_in(each, "resources", "limits", "memory") for each in containers if each["name"] == name]
    return f" at its limit of {limits[0]}" if any(limits) else ""


def _last_lines(evidence: Evidence, pod: Object, container: str) -> str:
    text = "".join(log.text for log in evidence.logs if (log.pod, log.container) == (objects.name(pod), container))
    lines = log_lines(text)
    # Launchers such as torchrun bury the program's own error under a page of theirs.
    first_error = [line for line in lines[:-8] if re.match(r"(\[\w+\]: )?[\w.]*(Error|Exception)\b", line)][:1]
    return "\n".join(shorten_middle(line, 300) for line in [*first_error, *["…"] * len(first_error), *lines[-8:]])
