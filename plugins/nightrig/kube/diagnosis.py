"""From evidence to likely causes, the most telling first. Pure functions."""

import re
from collections.abc import Iterator, Sequence

from nightrig.kube import objects
from nightrig.kube.evidence import Controller, Evidence, container_statuses
from nightrig.kube.objects import Object

_MAX_CAUSES = 6
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_ORDINARY_WAITING = ("ContainerCreating", "PodInitializing", "CrashLoopBackOff")
_BAD_WHEN_TRUE = re.compile(r"Fail|Error|Unhealthy|Unavailable|Degraded|Stalled|Backoff|Remaining")
_BAD_WHEN_FALSE = ("Ready", "Available", "Progressing", "Established")
_ERROR_LINE = re.compile(r'^[EF]\d{4} |"level":"(?:error|fatal)"|level=(?:error|fatal)|\bERROR\b|^panic:|is forbidden')
_ROUTINE_WARNING = re.compile(r"the object has been modified|already exists")
_ROUTINE_ERROR = re.compile(rf"{_ROUTINE_WARNING.pattern}|not found|is being terminated")
_LOG_PREFIX = re.compile(r"^[EFWI]\d{4} [\d:.]+ +\d+ \S+\] ")


def suspects(surveyed: Sequence[Object], seen: Sequence[Object], sought: str) -> list[Object]:
    """The whole families of the objects `seen`; failing that, of those named in `sought`; failing that, of all."""
    known = {objects.uid(each) for each in surveyed}
    roots = [each for each in surveyed if not any(owner["uid"] in known for owner in objects.owners(each))]
    families = [[root, *objects.descendants([root], surveyed)] for root in roots]
    uids = {objects.uid(each) for each in seen}
    related = [family for family in families if uids & set(map(objects.uid, family))]
    named = [family for family in families if re.search(rf"(?<![\w-]){re.escape(objects.name(family[0]))}\b", sought)]
    return list({objects.uid(each): each for family in related or named or families for each in family}.values())


def likely_causes(evidence: Evidence, namespace: str) -> list[str]:
    pods = [each for each in evidence.objects if each["kind"] == "Pod"]
    others = [each for each in evidence.objects if each["kind"] != "Pod"]
    names = [objects.name(each) for each in others if not objects.owners(each)]
    causes = [
        *(cause for each in evidence.controllers for cause in _not_running(each)),
        *(cause for pod in pods for cause in _pod_trouble(pod, evidence)),
        *(cause for each in evidence.objects for cause in _held_by_finalizers(each)),
        *(cause for each in evidence.controllers for cause in _logged_errors(each, namespace, names)),
        *_warnings(evidence),
        *(cause for each in others for cause in _bad_conditions(each)),
    ]
    causes = causes or [cause for each in others for cause in _ignored(each, evidence.controllers)]
    return list(dict.fromkeys(causes))[:_MAX_CAUSES]


def _not_running(controller: Controller) -> Iterator[str]:
    if controller.place and not controller.ready:
        state = f"has none of its {controller.wanted} pods ready" if controller.wanted else "is scaled to zero"
        yield f"{controller.name} is not running: Deployment {controller.place} {state}."


def _pod_trouble(pod: Object, evidence: Evidence) -> Iterator[str]:
    title = objects.title(pod)
    scheduled = objects.condition(pod, "PodScheduled") or {}
    if scheduled.get("reason") == "Unschedulable":
        yield f"{title} is unschedulable: {scheduled.get('message')}"
    if objects.dig(pod, "status", "reason"):
        yield f"{title} was ended: {pod['status']['reason']}. {pod['status'].get('message', '')}".strip()
    for status in container_statuses(pod):
        waiting = objects.dig(status, "state", "waiting") or {}
        ended = objects.dig(status, "state", "terminated") or objects.dig(status, "lastState", "terminated") or {}
        container = f"Container {status['name']} of {title}"
        if waiting.get("reason") in _PULL_FAILURES:
            detail = objects.shortened(waiting.get("message", ""), 400)
            yield f"{title} cannot pull the image {status.get('image')} ({waiting['reason']}): {detail}"
        elif waiting and waiting.get("reason") not in _ORDINARY_WAITING:
            yield f"{container} cannot start ({waiting.get('reason')}): {waiting.get('message', '')}"
        elif ended.get("reason") == "OOMKilled":
            yield f"{container} ran out of memory (OOMKilled){_memory_limit(pod, status['name'])}."
        elif ended.get("exitCode"):
            said = _last_lines(evidence, pod, status["name"]) or ended.get("message", "")
            yield f"{container} exited with code {ended['exitCode']}" + (f":\n{said}" if said else ".")


def _memory_limit(pod: Object, name: str) -> str:
    containers = [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]
    limits = [objects.dig(each, "resources", "limits", "memory") for each in containers if each["name"] == name]
    return f" at its limit of {limits[0]}" if any(limits) else ""


def _last_lines(evidence: Evidence, pod: Object, container: str) -> str:
    text = "".join(log.text for log in evidence.logs if (log.pod, log.container) == (objects.name(pod), container))
    lines = [line for line in text.splitlines() if line.strip()]
    # Launchers such as torchrun bury the program's own error under a page of theirs.
    first_error = [line for line in lines[:-8] if re.match(r"(\[\w+\]: )?[\w.]*(Error|Exception)\b", line)][:1]
    return "\n".join(objects.shortened(line, 300) for line in [*first_error, *["…"] * len(first_error), *lines[-8:]])


def _held_by_finalizers(obj: Object) -> Iterator[str]:
    if objects.is_terminating(obj) and (finalizers := obj["metadata"].get("finalizers")):
        yield (
            f"{objects.title(obj)} is being deleted, but is held by the finalizer {', '.join(finalizers)}, "
            "which its controller has not removed."
        )


def _logged_errors(controller: Controller, namespace: str, names: Sequence[str]) -> Iterator[str]:
    """The latest errors about our objects, or about a permission that the controller lacks everywhere."""
    errors = [
        _LOG_PREFIX.sub("", line)
        for log in controller.logs
        for line in log.text.splitlines()
        if _ERROR_LINE.search(line) and not _ROUTINE_ERROR.search(line)
    ]
    here = [line for line in errors if namespace in line]
    ours = [line for line in here if any(re.search(rf"\b{re.escape(name)}\b", line) for name in names)]
    general = [line for line in errors if "at the cluster scope" in line or line.startswith("panic:")]
    for line in list(dict.fromkeys(reversed(ours or general)))[:2]:
        yield f"{controller.name} logged: " + objects.shortened(line.replace('\\"', '"'), 700)


def _warnings(evidence: Evidence) -> Iterator[str]:
    latest = {(event.subject, event.reason): event for event in evidence.events if event.type == "Warning"}
    # A probe often fails while a healthy pod starts.
    ranked = sorted(latest.values(), key=lambda e: ("forbidden" not in e.message, e.reason == "Unhealthy", -e.time))
    for event in (each for each in ranked if not _ROUTINE_WARNING.search(each.message)):
        yield f"Warning {event.reason} on {event.subject}: {event.message}"


def _bad_conditions(obj: Object) -> Iterator[str]:
    for each in objects.conditions(obj):
        kind, status = str(each.get("type")), each.get("status")
        if (status == "True" and _BAD_WHEN_TRUE.search(kind)) or (status == "False" and kind in _BAD_WHEN_FALSE):
            why = ": ".join(str(each[key]) for key in ("reason", "message") if each.get(key))
            yield f"{objects.title(obj)} reports {kind}={status}" + (f" ({why})" if why else "")


def _ignored(obj: Object, controllers: Sequence[Controller]) -> Iterator[str]:
    custom = "." in obj["apiVersion"] and ".k8s.io/" not in obj["apiVersion"]
    if custom and not obj.get("status"):
        unread = "".join(f" As for {each.name}, {each.problem}." for each in controllers if each.problem)
        yield f"{objects.title(obj)} has no status: no controller has acted on it.{unread}"
