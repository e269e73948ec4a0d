"""Judge a job's parts, its ranks, its crash, its resumption and its removal."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nightrig import plurals
from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import described_as
from nightrig.platforms import OUTSIDE_QUEUE, workloads
from nightrig.platforms.trainer import manifests
from nightrig.reports.exhibits import Passed, Table, Text

# Trainer's webhook puts the name in double quotes. Kueue's, which may answer first, in single ones.
RUNTIME_NOT_FOUND = rf"""(?i)runtime\S* ["']{manifests.ABSENT_RUNTIME}["'] not found"""

_CRASH_LINE, _CRASH_CODE = "Rank 1 crashes on purpose.", 3
_RANK_LINE = re.compile(r"^rank=(\S*) nodes=(\S*) master=(\S*)$", re.MULTILINE)
_MAX_LOGS = 4


@described_as("a status that lists its Jobs")
def has_its_jobs(job_set: Object) -> bool:
    return bool(job_set["status"]["replicatedJobsStatus"])


@described_as("the condition Complete or, for a JobSet, Completed")
def is_complete(job: Object) -> bool:
    return objects.is_true(job, "Completed" if job["kind"] == "JobSet" else "Complete")


@described_as("spec.suspend being turned off again")
def suspend_was_undone(job: Object) -> bool:
    if not job["spec"].get("suspend"):
        raise CheckFailed(
            f"The patch of {objects.title(job)} was undone: spec.suspend is false. "
            "Look for a mutating admission policy or webhook, or for a queue that manages the job."
        )
    return False


@described_as("the condition Complete")
def ignored_the_crash(job: Object) -> bool:
    if is_complete(job):
        raise CheckFailed(f"{objects.title(job)} is Complete, although one of its ranks was told to crash.")
    return False


def has_its_parts(job: Object, dependants: Sequence[Object], logs: Mapping[str, str]) -> Passed:
    """Require a JobSet, a Job, a headless Service and a pod for each node, and that each pod saw a rank of its own."""
    nodes = manifests.bundled(manifests.RANKS)["spec"]["trainer"]["numNodes"]
    (job_set,) = _controlled(job, "JobSet", 1, dependants)
    (service,) = _controlled(job_set, "Service", 1, dependants)
    (nodes_job,) = _controlled(job_set, "Job", 1, dependants)
    pods = _controlled(nodes_job, "Pod", nodes, dependants)
    _require_host_names(service, pods)
    seen = {objects.name(pod): _seen_by(pod, logs) for pod in pods}
    table = Table(
        title="What each pod saw",
        columns=["Pod", "PET_NODE_RANK", "PET_NNODES", "PET_MASTER_ADDR"],
        rows=[[name, *values] for name, values in seen.items()],
    )

    def require(column: int, expected: list[str], problem: str) -> None:
        if sorted(found := [each[column] for each in seen.values()]) != expected:
            raise CheckFailed(problem, expected=", ".join(expected), last_seen=objects.brief(found), exhibits=[table])

    require(0, [str(each) for each in range(nodes)], "The pods did not each get a rank of their own.")
    require(1, [str(nodes)] * nodes, "The pods were told the wrong number of nodes.")
    (first,) = [pod for pod in pods if seen[objects.name(pod)][0] == "0"]
    address = f"{first['spec'].get('hostname')}.{objects.name(service)}"
    require(2, [address] * nodes, "The pods were not given the address of rank 0.")
    summary = f"{objects.title(job)} has its JobSet, its Service and {nodes} pods, each with its own rank."
    if objects.get_in(job, "metadata", "annotations", OUTSIDE_QUEUE):
        summary += " The bundled TrainJobs ran outside the profile's queue: Kueue cannot start those of Trainer v2.0."
    return Passed(summary, [table])


def _controlled(owner: Object, kind: str, count: int, dependants: Sequence[Object]) -> list[Object]:
    found = [each for each in dependants if each["kind"] == kind and objects.is_controlled_by(each, owner)]
    if len(found) != count:
        raise CheckFailed(
            f"{objects.title(owner)} controls {_counts(found) or f'no {kind}'}, and should control {count}.",
            last_seen=objects.titles(dependants) or "no dependants",
        )
    return sorted(found, key=objects.name)


def _require_host_names(service: Object, pods: Sequence[Object]) -> None:
    """Require what gives each pod a name in DNS."""
    title, selector = objects.title(service), service["spec"].get("selector") or {}
    if (address := service["spec"].get("clusterIP")) != "None":
        raise CheckFailed(f"{title} is not headless.", expected="clusterIP: None", last_seen=f"clusterIP: {address}")
    for pod in pods:
        if not (selector and selector.items() <= pod["metadata"].get("labels", {}).items()):
            raise CheckFailed(f"{title} does not select {objects.title(pod)}.", last_seen=objects.brief(selector))
        if (subdomain := pod["spec"].get("subdomain")) != objects.name(service):
            raise CheckFailed(f"{objects.title(pod)} has no name under {title}.", last_seen=f"subdomain: {subdomain}")


def _seen_by(pod: Object, logs: Mapping[str, str]) -> tuple[str, ...]:
    require_our_command(pod, manifests.RANKS)
    log = logs.get(objects.name(pod), "")
    if not (line := _RANK_LINE.search(log)):
        raise CheckFailed(
            f"{objects.title(pod)} did not log its rank.", last_seen=workloads.log_tail(log) or "an empty log"
        )
    return line.groups()


def require_our_command(pod: Object, job_name: str) -> None:
    """Fail unless the pod ran the command of this bundled job."""
    command = manifests.bundled(job_name)["spec"]["trainer"]["command"]
    workloads.require_submitted_command(pod, {"containers": [{"name": "node", "command": command}]})


def pods_that_succeeded(job: Object, dependants: Sequence[Object]) -> Passed:
    """Require that pods ran to success, and pass on the first few. Others may be on their way out, with their logs."""
    pods = _pods(dependants)
    if not (succeeded := list(filter(objects.has_succeeded, pods))):
        raise CheckFailed(f"{objects.title(job)} is complete, but no pod of it has succeeded.", last_seen=_states(pods))
    return Passed(f"{len(succeeded)} pods of {objects.title(job)} have succeeded.", output=succeeded[:_MAX_LOGS])


def failed_by_its_crash(job: Object, dependants: Sequence[Object]) -> Passed:
    """Require that a pod ended with the crash's exit code, and pass it on."""
    pods = _pods(dependants)
    crashed = next((pod for pod in pods if _exit_code(pod) == _CRASH_CODE), None)
    if crashed is None:
        raise CheckFailed(
            f"{objects.title(job)} has failed, but it has no pod that crashed as it was told to.",
            expected=f"a pod that ended with code {_CRASH_CODE}",
            last_seen=_states(pods),
        )
    reason = (objects.condition(job, "Failed") or {}).get("reason")
    summary = f"{objects.title(crashed)} ended with code {_CRASH_CODE}, and {objects.title(job)} failed ({reason})."
    return Passed(summary, output=crashed)


def logged_its_crash(pod: Object, logs: Mapping[str, str]) -> Passed:
    """Require the line with which the rank crashed, and show its log."""
    tail = workloads.log_tail(log := logs.get(objects.name(pod), ""), lines=20)
    if _CRASH_LINE not in log:
        raise CheckFailed(
            f"The log of {objects.title(pod)} does not show its crash.",
            expected=_CRASH_LINE,
            last_seen=tail or "an empty log",
        )
    return Passed(
        f"{objects.title(pod)} logged: {_CRASH_LINE}",
        [Text(title=f"The log of the crashed rank, {objects.title(pod)}", text=tail, verbatim=True)],
    )


def ran_again(job: Object, dependants: Sequence[Object], before: Sequence[Object]) -> str:
    """Require that a new pod has succeeded for each one that the suspension removed."""
    pods, earlier = _pods(dependants), set(map(objects.uid, before))
    new = [each for each in pods if objects.has_succeeded(each) and objects.uid(each) not in earlier]
    if len(new) != len(before):
        raise CheckFailed(
            f"{objects.title(job)} is complete, but {len(new)} new pods have succeeded, and not {len(before)}.",
            last_seen=_states(pods),
        )
    return (
        f"{objects.titles(before)} were removed while running. After the resumption, {objects.titles(new)} succeeded."
    )


def list_dependants(job: Object, dependants: Sequence[Object]) -> Passed:
    """Require that the job has Jobs and pods to lose, and pass on all that it owns."""
    if absent := [kind for kind in ("Job", "Pod") if all(each["kind"] != kind for each in dependants)]:
        raise CheckFailed(
            f"{objects.title(job)} owns no {absent[0]}, so deleting it would prove nothing.",
            last_seen=objects.titles(dependants) or "no dependants",
        )
    return Passed(f"{objects.title(job)} owns {_counts(dependants)}.", output=list(map(objects.identity, dependants)))


def left_nothing(job: Object, seen: Sequence[Object], get: Callable[..., Any]) -> Passed:
    """Require that all that the job owned is gone, and so is any Job or pod that has only its label."""
    uids = set(map(objects.uid, seen))
    selector = manifests.selector_of(job)
    labelled = [each for kind in ("Job.batch", "Pod") for each in get(kind, selector=selector)]
    named = (f"{objects.group_kind(each)}/{objects.name(each)}" for each in seen if each["kind"] not in ("Job", "Pod"))
    left = [each for each in map(get, named) if each and objects.uid(each) in uids]
    left += [each for each in labelled if objects.uid(each) in uids or not objects.is_terminating(each)]
    if left:
        raise CheckFailed(
            f"{objects.title(job)} is gone, but has left {objects.shortened(objects.titles(left), 600)}.",
            causes=[f"{objects.title(each)} has no ownerReferences." for each in left if not objects.owners(each)][:3],
        )
    names = Text(title="Seen, and gone", text="\n".join(sorted(map(objects.title, seen))), verbatim=True)
    return Passed(f"{objects.title(job)} is gone, with {_counts(seen)}.", [names])


def _pods(dependants: Sequence[Object]) -> list[Object]:
    return sorted((each for each in dependants if each["kind"] == "Pod"), key=objects.name)


def _exit_code(pod: Object) -> int | None:
    statuses = objects.get_in(pod, "status", "containerStatuses") or []
    codes = (objects.get_in(each, "state", "terminated", "exitCode") for each in statuses if each["name"] == "node")
    return next(codes, None)


def _states(pods: Sequence[Object]) -> str:
    def state(pod: Object) -> str:
        code = _exit_code(pod)
        return f"{objects.title(pod)}: {objects.state(pod)}" + (f", exit code {code}" if code else "")

    return "; ".join(map(state, pods[:10])) or "no pods"


def _counts(found: Sequence[Object]) -> str:
    counts = Counter(each["kind"] for each in found)
    return ", ".join(plurals.count(count, kind) for kind, count in sorted(counts.items()))
