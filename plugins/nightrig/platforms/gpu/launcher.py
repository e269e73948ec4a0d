"""Run probes' pods, a limited number at a time, and remove each as soon as it has ended.

The set of pods changes all the time and each has deadlines of its own, which a `Wait` cannot express. So one listing a
second serves them all. A job is a generator that yields whenever it needs the next listing.
"""

import contextlib
import re
import time
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import TypeVar

from nightrig.errors import CheckFailed, Inconclusive, NightrigError, NotApplicable
from nightrig.kube import objects
from nightrig.kube.api.errors import ApiError, ignore_status
from nightrig.kube.api.kinds import EVENT, POD, Kind, Target
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls
from nightrig.kube.writes import applying, deleting
from nightrig.platforms import workloads
from nightrig.platforms.gpu import manifests, nodes, readings
from nightrig.platforms.gpu.readings import Outcome
from nightrig.platforms.surveys import Scope

NODE = Kind("v1", "Node", "nodes", namespaced=False)

_POLL_SECONDS = 1
_EVENTS_SECONDS = 5
_QUOTA_SECONDS = 30  # For a quota to have room, while no pod of ours could free any.
_NO_GPU_SECONDS, _NO_ROOM_SECONDS = 2, 20  # The scheduler may not know yet that our last pod there has ended.
_KUBELET_SECONDS = 30
_START_SECONDS, _PULL_SECONDS = 180, 20 * 60
_REPORT_SECONDS = 20  # For the kubelet to report a program that has ended itself at its time limit.

_T = TypeVar("_T")
Job = Generator[None, None, _T]


@dataclass
class Probe:
    """One pod on one node. Times are by our clock, and 0 until that stage is reached."""

    node: str
    pod: Object
    created: float
    bound: float = 0
    started: float = 0
    events_read: float = 0
    pull_seconds: float = 0
    warning: str = ""  # Its latest warning event.
    outcome: Outcome | None = None


class Launcher:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._cluster = scope, scope.cluster
        self._ours = Target(POD, scope.namespace, labels=scope.owner.selector)
        self._live: list[Probe] = []
        self._start_seconds = float(scope.params.get("timeout") or _START_SECONDS)
        self._last_change = time.time()
        self.outcomes: list[Outcome] = []  # Of every pod that was created.
        self.quota_holds = 0  # How many pods there were when a quota first refused one, if it has.

    def remove_earlier_pods(self) -> None:
        """Remove what an earlier try of the task has left, since it would hold GPUs."""
        deleting.delete(self._cluster, list(self._cluster.iter_objects(self._ours, metadata_only=True)))

    def run(self, jobs: Iterable[Job[_T]], at_once: int) -> list[_T]:
        """Return the jobs' results, in the order in which they ended. After an error the run's cleanup has the pods."""
        results: list[_T] = []

        def goes_on(job: Job[_T]) -> bool:
            try:
                next(job)
            except StopIteration as end:
                results.append(end.value)
                return False
            return True

        waiting, active = iter(jobs), list[Job[_T]]()
        while True:
            active = list(filter(goes_on, active))
            while len(active) < at_once and (job := next(waiting, None)):
                active += [job] if goes_on(job) else []
            if not active:
                return results
            time.sleep(_POLL_SECONDS)
            self._poll()

    def start(self, node: str, manifest: Object, *, partners: int = 0) -> Job[Probe]:
        """Create a pod. If admission refuses it, the probe has its outcome at once.

        :param partners: how many running pods wait for this one, and so will not make room for it.
        """
        body, began = (
            {**manifest, "metadata": {**manifest["metadata"], "namespace": self._scope.namespace}},
            time.time(),
        )
        while True:
            try:
                pod = applying.create(self._cluster, self._scope.owner, POD, body)
            except ApiError as error:
                if error.transient or not error.from_admission:
                    raise
                if "exceeded quota" not in str(error) or not self._may_get_quota(partners):
                    refusal = CheckFailed("Admission refused the probe's pod.", causes=[str(error)])
                    return Probe(node, {}, began, outcome=Outcome(refusal, began=began, ended=time.time()))
                yield
            else:
                self._last_change = time.time()
                self._live.append(Probe(node, pod, self._last_change, events_read=self._last_change))
                return self._live[-1]

    def run_pod(self, node: str, manifest: Object) -> Job[Outcome]:
        probe = yield from self.start(node, manifest)
        while probe.outcome is None:
            yield
        return probe.outcome

    def end(self, probe: Probe, outcome: Outcome) -> None:
        """Give a probe its outcome, and remove its pod."""
        outcome.began, outcome.ended, outcome.pod = probe.created, time.time(), probe.pod
        if outcome.has_started and outcome.error:
            with contextlib.suppress(ApiError):
                outcome.log = self._cluster.log(probe.pod, manifests.CONTAINER, lines=100, max_bytes=16 * 1024)
            if outcome.log.strip():
                outcome.error.causes.append(f"Its log ends:\n{workloads.log_tail(outcome.log, 12)}")
        deleting.delete(self._cluster, [probe.pod])
        self.outcomes.append(outcome)
        probe.outcome, self._last_change = outcome, time.time()
        self._live = [each for each in self._live if each is not probe]

    def _may_get_quota(self, partners: int) -> bool:
        self.quota_holds = self.quota_holds or len(self._live)
        return len(self._live) > partners or time.time() - self._last_change < self._limit(_QUOTA_SECONDS)

    def _poll(self) -> None:
        now = time.time()  # Before the listing, so that a slow reply makes no pod seem late.
        listed = {objects.uid(each): each for each in self._cluster.iter_objects(self._ours)}
        for probe in list(self._live):
            if pod := listed.get(objects.uid(probe.pod)):
                probe.pod = pod
                outcome = readings.final_outcome(pod) or self._overdue(probe, now)
            else:
                outcome = Outcome(self._why_gone(probe), has_started=bool(probe.started))
            if outcome:
                self.end(probe, outcome)

    def _overdue(self, probe: Probe, now: float) -> Outcome | None:
        if "running" in readings.state_of(probe.pod):
            probe.started = probe.started or now
            seconds = manifests.run_seconds(self._scope.params)
            if now - probe.started < seconds + _REPORT_SECONDS:
                return None
            return Outcome(self._with_node(probe, f"The probe did not end within {seconds:g} s."), has_started=True)
        is_bound = objects.get_in(probe.pod, "spec", "nodeName")
        error = self._late_to_start(probe, now) if is_bound else self._late_to_schedule(probe, now)
        return Outcome(error) if error else None

    def _late_to_schedule(self, probe: Probe, now: float) -> NightrigError | None:
        waited, resource = now - probe.created, self._scope.params["resource"]
        answer, shortages = readings.unschedulable(probe.pod), readings.shortages(probe.pod)
        lacks_gpus = f"Insufficient {resource}" in shortages
        seconds = self._limit(_NO_GPU_SECONDS if lacks_gpus else _NO_ROOM_SECONDS) if answer else self._start_seconds
        if waited < seconds:
            return None
        if error := self._obstacle(probe, resource if lacks_gpus else ""):
            return error
        if shortages:
            what = "The node's GPUs are in use" if lacks_gpus else "The node is full"
            return NotApplicable(f"{what}. The scheduler says: {', '.join(shortages)}.")
        gates = [each["name"] for each in probe.pod["spec"].get("schedulingGates") or []]
        held = f"It is held by the scheduling gate {', '.join(gates)}." if gates else "No scheduler has looked at it."
        return CheckFailed(f"The probe's pod was not scheduled within {seconds:g} s.", causes=[answer or held])

    def _late_to_start(self, probe: Probe, now: float) -> NightrigError | None:
        probe.bound = probe.bound or now
        if not (objects.get_in(probe.pod, "status", "startTime") or readings.state_of(probe.pod)):
            seconds = self._limit(_KUBELET_SECONDS)
            if now - probe.bound < seconds:
                return None
            return self._with_node(probe, f"No kubelet took up the probe's pod within {seconds:g} s.")
        seconds = self._start_seconds
        deadline = probe.bound + seconds
        if now - probe.events_read >= _EVENTS_SECONDS or now >= deadline + probe.pull_seconds:
            try:
                self._read_events(probe, deadline, now)
            except CheckFailed as error:
                return CheckFailed("The node cannot pull the probe's image.", causes=[error.last_seen])
        if now < deadline + probe.pull_seconds:
            return None
        waiting = readings.state_of(probe.pod).get("waiting")
        causes = [*filter(None, [probe.warning]), *([readings.describe(waiting)] if waiting else [])]
        return self._with_node(probe, f"The probe's container did not start within {seconds:g} s.", *causes)

    def _read_events(self, probe: Probe, deadline: float, now: float) -> None:
        """Note the time spent pulling the image, and raise `CheckFailed` if the pull has failed for good."""
        events, pods = self._events(probe), pulls.Pods.of(probe.pod, re.escape(objects.name(probe.pod)))
        for event in events:
            pulls.has_failed(event, pods.model_dump())
            probe.warning = readings.describe(event) if event.get("type") == "Warning" else probe.warning
        allowance = pulls.Allowance(pods=pods, seconds=0 if self._scope.params.get("timeout") else _PULL_SECONDS)
        probe.pull_seconds = pulls.extended_deadline(events, allowance, probe.bound, deadline, now) - deadline
        probe.events_read = now

    def _why_gone(self, probe: Probe) -> NightrigError:
        # A pod with no grace period is gone before any listing can show why.
        if any(each.get("reason") in ("Preempted", "Preempting") for each in self._events(probe)):
            return NotApplicable(readings.PREEMPTED)
        return self._obstacle(probe) or Inconclusive("Something deleted the probe's pod before it had reported.")

    def _with_node(self, probe: Probe, summary: str, *causes: str) -> NightrigError:
        """Return the failure with the node's present state among its causes, unless the node has been retired."""
        error = self._obstacle(probe)
        if isinstance(error, NotApplicable):
            return error
        return CheckFailed(summary, causes=[*([" ".join([str(error), *error.causes])] if error else []), *causes])

    def _obstacle(self, probe: Probe, resource: str = "") -> NightrigError | None:
        tolerations = probe.pod["spec"].get("tolerations") or []
        return nodes.obstacle(self._cluster.get(NODE, "", probe.node), tolerations, resource)

    def _events(self, probe: Probe) -> list[Object]:
        about = Target(EVENT, self._scope.namespace, fields=f"involvedObject.uid={objects.uid(probe.pod)}")
        with ignore_status(403):
            return list(self._cluster.iter_objects(about))
        return []

    def _limit(self, seconds: float) -> float:
        """Return the length of a wait that the `timeout` param can shorten, but not lengthen."""
        return min(seconds, self._start_seconds)
