"""What holds for any valid MPIJob that runs for real.

Such a job does not wait for us. It may be over before a check begins, so none relies on catching it at work.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.platforms import workloads
from nightrig.platforms.mpi import mpijob, mpijob_wiring
from nightrig.platforms.mpi.mpijob_files import BUNDLED
from nightrig.reports.exhibits import Passed, Text

IS_INVALID = "self.reason == 'ValidationError'"

_SHOWN_LINES = 20


def job_among(submitted: Object | list[Object]) -> Object:
    return submitted[-1] if isinstance(submitted, list) else submitted


def is_set_up(job: Object) -> bool:
    """status.replicaStatuses, which the operator writes once it has created the job's parts"""
    return bool(job["status"]["replicaStatuses"])


def controls_its_parts(job: Object, dependants: Sequence[Object], get: Callable[..., Any]) -> str:
    name = objects.name(job)
    now = get(f"{objects.group_kind(job)}/{name}") or job  # Read after the dependants, so it accounts for them.
    is_idle = any(_is(each, state) for each in (job, now) for state in ("Succeeded", "Failed", "Suspended"))
    wanted = mpijob_wiring.shared_parts(name)
    if job["spec"].get("launcherCreationPolicy") != "WaitForWorkersReady":
        wanted.append(f"Job/{name}-launcher")
    parts = mpijob.controlled(job, dependants, wanted + ([] if is_idle else _workers(job)))
    mpijob.insist_on_headless(parts[f"Service/{name}"])
    pods = {title for title, each in parts.items() if each["kind"] == "Pod"}
    if surplus := sorted(pods - set(_workers(job))):
        raise CheckFailed(f"{objects.title(job)} has workers that it did not ask for: {', '.join(surplus)}.")
    return f"{objects.title(job)} controls {', '.join(wanted)}, and {len(pods)} worker pods."


def is_wired(job: Object, dependants: Sequence[Object]) -> str:
    """The launcher may have no pod yet, so its Job's template is judged too."""
    parts = mpijob.controlled(job, dependants, mpijob_wiring.shared_parts(objects.name(job)))
    pods = [each for each in dependants if each["kind"] == "Pod"]
    templates = [_template_of(each) for each in parts.values() if each["kind"] == "Job"]
    return mpijob_wiring.insist_on(job, parts, [*pods, *templates])


def did_its_work(job: Object, dependants: Sequence[Object], logs: Mapping[str, str]) -> Passed:
    """Only of the bundled job do we know what it should print."""
    name = objects.name(job)
    launcher = mpijob.controlled(job, dependants, [f"Job/{name}-launcher"])[f"Job/{name}-launcher"]
    if not _is(launcher, "Complete"):
        raise CheckFailed(
            "The job claims success, but its launcher is not complete.", last_seen=objects.state(launcher)
        )
    if name == BUNDLED:
        return mpijob.computed_pi(job, dependants, logs)
    pods = [each for each in objects.descendants([launcher], dependants) if _phase(each) == "Succeeded"]
    ending = workloads.end_of("".join(logs.get(objects.name(each), "") for each in pods), _SHOWN_LINES)
    log = Text(title=f"The end of the log of {objects.title(launcher)}", text=ending, verbatim=True)
    return Passed(f"{objects.title(job)} succeeded, and its launcher is complete.", [log] if ending else [])


def counts_the_success(job: Object) -> str:
    """Its event is no proof: a long job's later events are dropped as spam."""
    launcher = objects.get_in(job, "status", "replicaStatuses", "Launcher") or {}
    is_over = job["status"].get("completionTime") and not (launcher.get("active") or _is(job, "Running"))
    if launcher.get("succeeded") != 1 or not is_over:
        raise CheckFailed(
            f"The status of {objects.title(job)} does not fit its success.",
            expected="one launcher that succeeded, a completionTime, and nothing running",
            last_seen=objects.state(job),
        )
    return "It counts one launcher that succeeded, and no longer runs."


def its_pods(job: Object) -> str:
    return f"{mpijob.JOB_LABEL}={objects.name(job)}"


def may_stay(pod: Object, job: Object) -> bool:
    """the job's cleanPodPolicy lets it stay"""
    if objects.get_in(pod, "metadata", "labels", mpijob.ROLE_LABEL) != "worker" or _policy(job) == "None":
        return True
    return _policy(job) == "Running" and _phase(pod) not in ("Running", "Pending")


def keeps_the_rest(job: Object, dependants: Sequence[Object]) -> str:
    if _policy(job) == "None":
        mpijob.controlled(job, dependants, _workers(job))
    return f"The workers follow cleanPodPolicy {_policy(job)}. {mpijob.keeps_the_rest(job, dependants)}"


def _template_of(launcher: Object) -> Object:
    template = launcher["spec"]["template"]
    return {**template, "kind": "Job", "metadata": {**template.get("metadata", {}), "name": objects.name(launcher)}}


def _workers(job: Object) -> list[str]:
    return [f"Pod/{each}" for each in mpijob_wiring.workers(job)]


def _policy(job: Object) -> str:
    return str(objects.get_in(job, "spec", "runPolicy", "cleanPodPolicy") or "None")


def _phase(pod: Object) -> str:
    return str(objects.get_in(pod, "status", "phase"))


def _is(obj: Object, condition: str) -> bool:
    return (objects.condition(obj, condition) or {}).get("status") == "True"
