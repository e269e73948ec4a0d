"""Judge queues, Workloads and the pods of queued jobs."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from nightrig.errors import CheckFailed, NotApplicable
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import described_as
from nightrig.platforms.kueue import manifests
from nightrig.platforms.kueue.spec import LOCAL_QUEUE, QUEUE_LABEL

WATCH_SECONDS = 5
# Kueue starts a TrainJob by a field that Trainer v2.0 does not have, so trying again cannot help.
CANNOT_START_TRAINJOB = "kueue runtime patch not found"

_LACKS_QUOTA = re.compile(r"insufficient (unused )?quota for pods")
_SHORTFALL = re.compile(r"insufficient unused quota for pods in flavor \S+, (\d+) more needed")
_PREEMPTOR = re.compile(r"JobUID: ([0-9a-f-]{36})")
_COUNTERS = ("pendingWorkloads", "reservingWorkloads", "admittedWorkloads")
_TOTALS = ("flavorsReservation", "flavorsUsage", "flavorUsage")  # A LocalQueue of v1beta1 has the last.


def is_safe_to_use(queue: Sequence[Object]) -> str:
    """Raise `NotApplicable` for a site's queue in which even a job that requests nothing could preempt another."""
    local = queue[-1]
    if _is_own(queue):
        return f"{objects.title(local)} is the run's own."
    if any(each["name"] == "pods" for each in _totals(local)):
        raise NotApplicable(
            f"The quota of {objects.title(local)} counts pods, so any job of ours could preempt or hold up another. "
            "Name another queue in the profile, or let the run make its own."
        )
    return f"{objects.title(local)} is the profile's, and has no quota of pods."


@described_as("held for lack of quota")
def is_held(workload: Object) -> bool:
    reserved = objects.condition(workload, "QuotaReserved") or {}
    return reserved.get("status") == "False" and bool(_LACKS_QUOTA.search(reserved.get("message", "")))


@described_as("held for lack of quota, if the queue is the run's own")
def is_queued(workload: Object, job: Object, queue: Sequence[Object]) -> bool:
    if not _is_own(queue):
        return True
    return not has_started_early(workload, job) and is_held(workload)


@described_as("quota or a pod for the job that does not fit")
def has_started_early(obj: Object, job: Object) -> bool:
    """Raise `CheckFailed` for a Workload that has quota, or for a pod of the job."""
    if obj["kind"] == "Pod" and objects.get_in(obj, "metadata", "labels", manifests.JOB_LABEL) == objects.name(job):
        raise _early_pod(obj, job)
    if objects.is_true(obj, "QuotaReserved"):
        raise CheckFailed(
            f"Kueue gave {objects.title(job)} quota, although the queue has no room for all its pods.",
            expected="QuotaReserved=False",
            last_seen=f"{objects.title(obj)}: {_describe(obj, 'QuotaReserved')}",
        )
    return False


def was_held_whole(workloads: Sequence[Object], job: Object) -> str:
    """Require that Kueue held the gang although a part of it would have fitted."""
    reason, size = _describe(workloads[0], "QuotaReserved"), job["spec"]["parallelism"]
    shortfall = _SHORTFALL.search(reason)
    if not (shortfall and 0 < int(shortfall[1]) < size):
        raise CheckFailed(
            f"Kueue finds no room for any pod of {objects.title(job)}, although the queue has room for one.",
            expected="insufficient unused quota for pods, with 1 more needed",
            last_seen=reason,
        )
    return (
        f"{size - int(shortfall[1])} of the {size} pods of {objects.title(job)} would fit, and none existed from its "
        f"submission to the end of a {WATCH_SECONDS} s watch. Kueue says: {reason}"
    )


def is_suspended(job: Object) -> str:
    """Require that Kueue suspended the job as it was created."""
    if not (objects.get_in(job, "spec", "suspend") or objects.get_in(job, "spec", "runPolicy", "suspend")):
        raise CheckFailed(
            f"Kueue did not suspend {objects.title(job)} as it was created, so it can start without quota. "
            "Check that Kueue's integrations.frameworks has this kind, and that Kueue manages the namespace.",
            expected="suspend: true",
            last_seen="a job that is not suspended",
        )
    return f"Kueue suspended {objects.title(job)} until its admission."


def has_no_pod_yet(workloads: Sequence[Object], job: Object, queue: Sequence[Object], get: Callable[..., Any]) -> str:
    """Require that a job which the run's own queue holds has no pod."""
    if not _is_own(queue):
        return f"The profile's queue may admit {objects.title(job)} at once, so it is held only until then."
    if pods := get("pods", selector=manifests.pod_selector(job)):
        raise _early_pod(pods[0], job)
    return f"{objects.title(job)} has no pod. Kueue says: {_describe(workloads[0], 'QuotaReserved')}"


@described_as("admitted with all its pods")
def is_admitted(workload: Object) -> bool:
    if not objects.is_true(workload, "Admitted") or objects.is_true(workload, "Evicted"):
        return False
    wanted = {each["name"]: each["count"] for each in workload["spec"]["podSets"]}
    assignments = workload["status"]["admission"]["podSetAssignments"]
    given = {each["name"]: each.get("count", wanted.get(each["name"])) for each in assignments}
    if given != wanted:
        raise CheckFailed(
            f"Kueue admitted only a part of {objects.title(workload)}.", expected=str(wanted), last_seen=str(given)
        )
    return True


@described_as("admitted by the queue that it was sent to")
def is_admitted_by_the_queue(workload: Object, queue: Sequence[Object]) -> bool:
    if not is_admitted(workload):
        return False
    wanted, found = queue[-1]["spec"]["clusterQueue"], workload["status"]["admission"]["clusterQueue"]
    if found != wanted:
        raise CheckFailed(
            f"{objects.title(workload)} was admitted by ClusterQueue/{found}, and not by ClusterQueue/{wanted}. "
            f"Look for an admission policy that changes the label {QUEUE_LABEL}."
        )
    return True


@described_as("evicted by a preemption")
def is_preempted(workload: Object) -> bool:
    evicted = objects.condition(workload, "Evicted") or {}
    if evicted.get("status") == "True" and evicted.get("reason") != "Preempted":
        raise CheckFailed(
            f"{objects.title(workload)} was evicted, but not by a preemption.",
            expected="Evicted=True (Preempted)",
            last_seen=_describe(workload, "Evicted"),
        )
    return evicted.get("status") == "True"


def gave_way(workloads: Sequence[Object], job: Object, gang: Object) -> str:
    """Require that the preemption was for the urgent job, if Kueue says for which."""
    reason = _describe(workloads[0], "Evicted")
    if (named := _PREEMPTOR.search(reason)) and named[1] != objects.uid(job):
        raise CheckFailed(f"{objects.title(gang)} was preempted, but not for {objects.title(job)}.", last_seen=reason)
    return f"{objects.title(gang)} lost its pods, and {objects.title(job)} ran in its place. Kueue says: {reason}"


@described_as("counts all the gang's pods as in use")
def counts_the_gang(queue: Object) -> bool:
    pods = {str(each.get("total")) for each in _totals(queue) if each["name"] == "pods"}
    return pods == {str(manifests.GANG_SIZE)}


@described_as("no quota in use, and no workload")
def holds_nothing(queue: Object) -> bool:
    totals = {str(each.get("total")) for each in _totals(queue)}
    return totals == {"0"} and not any(queue["status"].get(each) for each in _COUNTERS)


def is_not_queued(job: Object, served: Callable[[str], str | None]) -> str:
    """Raise `NotApplicable` if Kueue suspended the new job, and so would undo a patch. A label alone proves nothing."""
    is_suspended = objects.get_in(job, "spec", "suspend") or objects.get_in(job, "spec", "runPolicy", "suspend")
    if is_suspended and served(LOCAL_QUEUE):
        fix = f"To enable it, run without the label {QUEUE_LABEL}, in a namespace that Kueue does not manage."
        if queue := objects.get_in(job, "metadata", "labels", QUEUE_LABEL):
            raise NotApplicable(f"Kueue owns the suspension of a job in the queue {queue}. {fix}")
        raise NotApplicable(f"Kueue owns the job's suspension: it came back from admission suspended. {fix}")
    return "No queue owns the job's suspension."


def _is_own(queue: Sequence[Object]) -> bool:
    """Whether `manifests.main_queue` is the run's. Of the site's, only the LocalQueue can be seen."""
    return bool(queue[0]["kind"] == "ClusterQueue")


def _totals(queue: Object) -> list[Object]:
    """Return what a queue's status says is reserved and in use, for each flavor and resource."""
    flavors = [each for field in _TOTALS for each in objects.get_in(queue, "status", field) or []]
    return [each for flavor in flavors for each in flavor.get("resources") or []]


def _describe(obj: Object, condition_type: str) -> str:
    found = objects.condition(obj, condition_type) or {}
    return f"{condition_type}={found.get('status')} ({found.get('reason')}: {found.get('message')})"


def _early_pod(pod: Object, job: Object) -> CheckFailed:
    return CheckFailed(
        f"{objects.title(pod)} was created although Kueue had not admitted {objects.title(job)}.",
        expected="no pod of the job",
        last_seen=f"{objects.title(pod)}: {objects.state(pod)}",
    )
