"""Probe each node by itself, and then the healthy ones in pairs."""

import time
import uuid
from collections.abc import Sequence

from nightrig.errors import NightrigError, NotApplicable
from nightrig.kube import objects
from nightrig.kube.api.errors import ignore_status
from nightrig.kube.api.kinds import POD
from nightrig.kube.manifests import Manifest
from nightrig.kube.objects import Object
from nightrig.kube.writes import applying
from nightrig.platforms.gpu import checks, findings, manifests, nodes, preflight
from nightrig.platforms.gpu.checks import NodeResult
from nightrig.platforms.gpu.launcher import NODE, Job, Launcher
from nightrig.platforms.gpu.pairing import Trial, Trials
from nightrig.platforms.gpu.readings import Outcome
from nightrig.platforms.surveys import Findings, Scope, Survey
from nightrig.reports.record import Status

_PARTNER_SECONDS = 5  # For a rank to end by itself once the other has failed.


def probe_nodes(scope: Scope) -> Findings:
    """Run a probe's pod on each node, and an all-reduce on each pair of healthy nodes."""
    listed, withdrawn = preflight.find_nodes(scope)
    prober = _Prober(scope)
    results = prober.probe_each(listed)
    healthy = [each for each in results if any(step.status is Status.PASSED for step in checks.judge(each, ["N4"]))]
    healthy.sort(key=lambda each: each.slowest.model if each.slowest else "")  # Jobs run on nodes of one model.
    trials = prober.reduce_in_pairs([each.name for each in healthy] if "N5" in scope.checks else [])
    return findings.of(results, trials, scope.checks, prober.launcher.outcomes, withdrawn)


class _Prober:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._device = scope, scope.params["device"]
        self._resource = scope.params["resource"] if self._device == "cuda" else ""
        self._tolerations = preflight.tailored_spec(scope)["tolerations"]
        self._may_list_pods = True
        self.launcher = Launcher(scope)
        self.launcher.remove_earlier_pods()
        if own_class := preflight.needs_own_class(scope):
            manifest = Manifest(manifests.priority_class(scope.owner.suffix), "the probes' priority class")
            list(applying.apply(scope.cluster, scope.owner, "", [manifest], scope.owner.key))
        self._pods = manifests.Pods(scope.params, scope.owner.suffix, own_class=own_class, attempt=uuid.uuid4().hex)
        preflight.await_admission(scope, self._pods)

    def probe_each(self, listed: Sequence[Object]) -> list[NodeResult]:
        results = self.launcher.run(map(self._probe, listed), int(self._scope.params["max_pods"]))
        return sorted(results, key=lambda each: each.name)

    def reduce_in_pairs(self, names: Sequence[str]) -> Trials:
        trials = Trials(names)
        # If rank 0 of many pairs filled a quota, none of them would ever get its rank 1.
        room = min(int(self._scope.params["max_pods"]), self.launcher.quota_holds or len(names))
        pairs = [(names[0], names[0])] if len(names) == 1 and self._device == "cpu" else trials.next_pairs()
        while pairs:
            for trial in self.launcher.run(map(self._reduce, pairs), max(1, room // 2)):
                trials.add(trial)
            pairs = trials.next_pairs()
        return trials

    def _probe(self, listed: Object) -> Job[NodeResult]:
        name, node, now = objects.name(listed), listed, time.time()
        error = nodes.obstacle(node, self._tolerations, self._resource)
        if not error:  # Its turn may have come long after the listing.
            current = self._scope.cluster.get(NODE, "", name)
            node, error = current or node, nodes.obstacle(current, self._tolerations, self._resource)
        result = NodeResult(name, self._device, Outcome(error, began=now, ended=now))
        result.capacity, result.allocatable = (
            nodes.capacity(node, self._resource),
            nodes.allocatable(node, self._resource),
        )
        if self._resource and not error:
            result.asked, result.probe.error = self._gpus_to_ask_for(name, result.allocatable)
        if result.probe.error:
            return result
        result.probe = yield from self.launcher.run_pod(name, self._pods.probe(name, result.asked))
        if result.asked and result.probe.has_started and "N3" in self._scope.checks:
            result.without_gpus = yield from self.launcher.run_pod(name, self._pods.without_gpus(name))
        return result

    def _gpus_to_ask_for(self, name: str, allocatable: int) -> tuple[int, NightrigError | None]:
        """Return as many as are wanted and free. If we may not list pods, the scheduler will say whether any is."""
        used = 0
        if self._may_list_pods:
            self._may_list_pods = False
            with ignore_status(403):
                # From the API server's cache, which is indexed by node. etcd would go through every pod.
                query = {"fieldSelector": f"spec.nodeName={name}", "resourceVersion": "0"}
                pods = self._scope.cluster.client.json("GET", POD.path(), query=query).get("items") or []
                used = nodes.in_use((each for each in pods if not self._scope.owner.marked(each)), self._resource)
                self._may_list_pods = True
        if used >= allocatable:
            return 0, NotApplicable(f"All of the node's GPUs are in use ({used} of {allocatable}).")
        return min(manifests.gpus_wanted(self._scope.params), allocatable - used), None

    def _reduce(self, pair: tuple[str, str]) -> Job[Trial]:
        """Rank 1 is given rank 0's address, so that neither a Service nor DNS has a part in the result."""
        first = yield from self.launcher.start(pair[0], self._pods.rank(*pair))
        while not (first.outcome or (first.started and objects.get_in(first.pod, "status", "podIP"))):
            yield
        ranks = [first]
        if not first.outcome:
            manifest = self._pods.rank(pair[1], pair[0], first.pod["status"]["podIP"])
            ranks.append((yield from self.launcher.start(pair[1], manifest, partners=1)))
        while running := [each for each in ranks if not each.outcome]:
            failed = [each.outcome for each in ranks if each.outcome and not each.outcome.has_a_sum]
            if failed and time.time() - failed[0].ended >= _PARTNER_SECONDS * failed[0].has_started:
                self.launcher.end(running[0], Outcome())
            else:
                yield
        return checks.trial_of(pair, [each.outcome for each in ranks if each.outcome], self._device)


SURVEY = Survey(examples=manifests.examples, preflight=preflight.require_ready, perform=probe_nodes)
