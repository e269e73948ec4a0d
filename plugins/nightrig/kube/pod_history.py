"""Read pods that have been deleted from the API server's history, which reaches back some minutes."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence

from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError, HistoryLost
from nightrig.kube.api.kinds import POD, Target
from nightrig.kube.objects import Object

_MAX_JOBS = 3
_MAX_PODS = 3
_MAX_JOB_STATES = 10


def pods_over_time(cluster: Cluster, owner: Object, labels: str) -> Iterator[list[Object]]:
    """Yield the owner's pods as they were at each of its states, the latest first. It may raise `HistoryLost`."""
    target = Target(POD, objects.namespace(owner), labels=labels)
    for state in cluster.history(owner):
        try:
            pods = list(cluster.iter_objects(target, at=objects.version(state)))
        except ApiError as error:
            if error.status == 410:
                raise HistoryLost from None
            raise
        yield [each for each in pods if objects.is_controlled_by(each, owner)]


def pods_of_failed_jobs(cluster: Cluster, seen: Sequence[Object], listed: Sequence[Object]) -> list[Object]:
    """Return the last pods that failed Jobs have lost, each as it was before its deletion began.

    `seen` are whole objects, which may be gone by now. `listed` is the metadata of those that are there.
    """
    staying = [each for each in listed if each["kind"] == "Pod" and not objects.is_terminating(each)]
    podless = [each for each in _jobs(listed) if not objects.descendants([each], staying)]
    gone = [each for each in _jobs(seen) if objects.uid(each) not in set(map(objects.uid, listed))]
    failed = {objects.uid(each): each for each in (*gone, *cluster.get_full(podless[:20])) if _has_failed(each)}
    found: list[Object] = []
    for job in list(failed.values())[:_MAX_JOBS]:
        with contextlib.suppress(ApiError, HistoryLost):
            labels = ",".join(map("=".join, (objects.get_in(job, "spec", "selector", "matchLabels") or {}).items()))
            latest = itertools.islice(pods_over_time(cluster, job, labels), _MAX_JOB_STATES)
            for pod in sorted(next(filter(None, latest), []), key=_restarts, reverse=True)[:_MAX_PODS]:
                states = itertools.filterfalse(objects.is_terminating, cluster.history(pod))
                found += map(objects.without_managed_fields, itertools.islice(states, 1))
    return found


def _jobs(found: Iterable[Object]) -> list[Object]:
    return [each for each in found if objects.group_kind(each) == "Job.batch"]


def _has_failed(job: Object) -> bool:
    return objects.is_true(job, "Failed") or objects.is_true(job, "FailureTarget")


def _restarts(pod: Object) -> int:
    return sum(each.get("restartCount", 0) for each in objects.get_in(pod, "status", "containerStatuses") or [])
