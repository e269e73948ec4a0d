"""Work out a workload's times from its own timestamps, and those of all that it owns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from nightrig.kube.times.stamps import Stamps, earliest, latest


class Workloads:
    """All the objects that a run has seen.

    :param admission: by kind, the condition that says that the object or its owner was let out of a queue.
    """

    def __init__(self, stamps: Mapping[str, Stamps], admission: Mapping[str, str]) -> None:
        self._stamps, self._admission = stamps, admission
        self._owned: dict[str, list[Stamps]] = defaultdict(list)
        self._named: dict[str, list[Stamps]] = defaultdict(list)
        for each in stamps.values():
            if each.kind != "Pod" and each.kind not in admission:
                self._named[each.name].append(each)
        for each in stamps.values():
            for owner in each.owners if each.created else self._owners_by_name(each):
                self._owned[owner].append(each)

    def times(self, uid: str) -> dict[str, float]:
        """Return the seconds for each stage that the workload reached. Of several pods, the first one counts."""
        root = self._stamps.get(uid)
        if root is None or root.created is None:
            return {}
        family = self._family(root)
        pods = [each for each in family if each.kind == "Pod"]
        running = earliest(each.running for each in pods)
        finished = root.finished
        if finished is None and root.last_change:
            finished = latest([root.last_change, *(each.finished for each in family)])
            finished = finished if pods or finished != root.created else None
        if pods and running is None:  # Someone set the pods' phases, so the time is theirs and not the cluster's.
            finished = None
        moments = {
            "admitted": earliest(each.conditions.get(self._admission.get(each.kind, "")) for each in family),
            "scheduled": earliest(each.scheduled for each in pods),
            "running": running,
            "ready": root.ready if running and not finished else None,
            "finished": finished,
        }
        # A node's clock may be behind the API server's.
        found = {f"submit to {stage}": max(0.0, time - root.created) for stage, time in moments.items() if time}
        pull = latest(each.pull_seconds for each in pods)
        return found if pull is None else found | {"image pull": pull}

    def _family(self, root: Stamps) -> list[Stamps]:
        found, pending = {}, [root]
        while pending:
            if (each := pending.pop()).uid not in found:
                found[each.uid] = each
                pending += self._owned.get(each.uid, [])
        return list(found.values())

    def _owners_by_name(self, pod: Stamps) -> list[str]:
        """Return the owner of a pod that only events tell of: the older object with the longest part of its name."""
        name, seen = pod.name, earliest([pod.scheduled, pod.running]) or 0
        while name := name.rpartition("-")[0]:
            if older := [each for each in self._named.get(name, []) if each.created and each.created <= seen]:
                return [max(older, key=lambda each: each.created or 0).uid]
        return []


def own_seconds(stamps: Iterable[Stamps], since: float) -> dict[str, float]:
    """Return how long each object that was created after `since` took to its latest stage, by its title and stage.

    Of objects with an owner only Jobs count. Others, such as pods, are mostly awaited for another reason.
    """
    found = {}
    for each in stamps:
        stages = {"finished": each.finished or each.last_change, "ready": each.ready, "running": each.running}
        reached = [(stage, time) for stage, time in stages.items() if time]
        if reached and each.created and each.created >= since and (each.kind == "Job.batch" or not each.owners):
            stage, time = reached[0]
            found[f"{each.kind.partition('.')[0]}/{each.name} {stage}"] = max(0.0, time - each.created)
    return found
