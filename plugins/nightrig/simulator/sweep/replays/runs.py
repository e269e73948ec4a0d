"""Compute the replays of a sweep."""

import dataclasses
import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from nightrig.simulator import traces
from nightrig.simulator.engine import rng
from nightrig.simulator.engine.encoding import Cluster
from nightrig.simulator.model import MAX_NODES, Node
from nightrig.simulator.policies.custom import CustomPolicy
from nightrig.simulator.queueing import jobs as job_lists
from nightrig.simulator.queueing import naming
from nightrig.simulator.queueing import queues as queue_files
from nightrig.simulator.queueing.jobs import Jobs
from nightrig.simulator.queueing.queues import Queues
from nightrig.simulator.queueing.result import Replay
from nightrig.simulator.queueing.run import replay
from nightrig.simulator.sweep import cache
from nightrig.simulator.sweep.cache import FinishedRun
from nightrig.simulator.sweep.replays.answers import Outcome
from nightrig.simulator.sweep.replays.definition import ReplayCase, ReplaySweep
from nightrig.simulator.sweep.seeds import RECORDED

# Stored replays are reused only under the same version. Change it whenever a result changes, which
# tests/unit/simulator/sweep/test_golden.py detects. Any text that has not been used before will do.
REPLAY_VERSION = "replay-1"

_SHUFFLED_TOGETHER = 50
_AMPLE_COPIES = (4, 32, 256, 2048)


class Runner:
    """Runs cases. The constructor reads the input and compiles the policies, to refuse bad input before any run."""

    def __init__(self, sweep: ReplaySweep, cases: Collection[ReplayCase]) -> None:
        self._sweep, self._cases = sweep, cases
        for variants in sweep.clusters.values():
            Cluster(variants.nodes(variants.changes[-1]))
        path = sweep.jobs.path
        self._jobs = job_lists.read(path) if path else job_lists.from_list(traces.synthetic_jobs())
        self._queues = _read_queues(sweep.queues)
        for queues in self._queues.values():
            naming.queues_of(self._jobs, queues)
            naming.priorities_of(self._jobs, queues)
        jobs_digest = _jobs_digest(self._jobs)
        self._digests = {name: [jobs_digest, _queues_digest(queues)] for name, queues in self._queues.items()}
        policy_files = {label: sweep.policies[label].file for label in sorted({case.policy for case in cases})}
        self._custom = {label: CustomPolicy(file) for label, file in policy_files.items() if file}

    def run(self, jobs: int | None = None) -> Iterator[FinishedRun[ReplayCase, Outcome]]:
        return cache.in_parallel(self._run_case, self._cases, jobs)

    def _run_case(self, case: ReplayCase) -> FinishedRun[ReplayCase, Outcome]:
        variants = self._sweep.clusters[case.combination.cluster]
        nodes = variants.nodes(case.change)
        outcome, computed = self._load_or_compute(case, nodes)
        is_largest = case.change == variants.changes[-1] and case.seed == RECORDED
        if is_largest and self._sweep.queues[case.combination.queues] and not outcome.meets(self._sweep.target):
            outcome = outcome.model_copy(update={"with_ample_nodes": self._with_ample_nodes(case, nodes, outcome)})
        return FinishedRun(case, outcome, computed)

    def _with_ample_nodes(self, case: ReplayCase, nodes: Sequence[Node], outcome: Outcome) -> Outcome | None:
        """Return the outcome on so many copies of the nodes that no job waits for one, or None if that is too many.

        A replay's own causes cannot tell whether nodes would help: a job that waits for nodes holds its quota.
        """
        for copies in _AMPLE_COPIES:
            if outcome.waits_for_nodes and copies * len(nodes) <= MAX_NODES:
                many = [node._replace(name=f"{number:06}") for number, node in enumerate(_by_name(nodes) * copies)]
                outcome, _ = self._load_or_compute(case, many)
        return None if outcome.waits_for_nodes else outcome

    def _load_or_compute(self, case: ReplayCase, nodes: Sequence[Node]) -> tuple[Outcome, bool]:
        _, queues, rate, policy = case.combination
        settings, custom = self._sweep.policies[policy].settings, self._custom.get(policy)
        if case.seed != RECORDED:
            settings = dataclasses.replace(settings, seed=case.seed)

        def compute() -> dict[str, Any]:
            jobs = self._jobs if case.seed == RECORDED else reshuffled(self._jobs, case.seed)
            return _fields(replay(nodes, jobs, settings, queues=self._queues[queues], arrival_rate=rate, policy=custom))

        content = [_nodes_digest(nodes), *self._digests[queues], custom.digest if custom else ""]
        inputs = [*content, vars(settings), rate, case.seed]
        return cache.load_or_compute(REPLAY_VERSION, inputs, compute, Outcome.model_validate)


def reshuffled(jobs: Jobs, seed: int) -> Jobs:
    """Return the jobs with their arrival times swapped among neighbours, which keeps the rush hours and the work."""
    order, lots = np.argsort(jobs.arrivals, kind="stable"), np.zeros(len(jobs.arrivals), np.int64)
    rng.fill_with_permutation(rng.seeded(seed), lots)
    arrivals = np.empty_like(jobs.arrivals)
    arrivals[order[np.lexsort((lots, np.arange(len(order)) // _SHUFFLED_TOGETHER))]] = jobs.arrivals[order]
    return dataclasses.replace(jobs, arrivals=arrivals)


def _read_queues(paths: Mapping[str, Path | None]) -> dict[str, Queues]:
    """Return each variant's queues. The one with none keeps the files' priority classes, which jobs may name."""
    found = {name: queue_files.read(path) for name, path in paths.items() if path}
    classes = {name: value for queues in reversed(found.values()) for name, value in queues.priority_classes.items()}
    return {name: found.get(name) or Queues(priority_classes=classes) for name in paths}


def _fields(result: Replay) -> dict[str, Any]:
    summary, jobs = result.summary, result.jobs
    reasons = pc.value_counts(jobs["reason"].filter(jobs["wait"].is_null())).to_pylist()
    return {
        **{name: summary[name] for name in Outcome.model_fields if name in summary},
        "never_fit": {each["values"]: each["counts"] for each in reasons},
        "p95_by_queue": {name: queue["wait"]["p95"] for name, queue in summary["queues"].items()},
    }


def _by_name(nodes: Sequence[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: node.name)


def _nodes_digest(nodes: Sequence[Node]) -> str:
    """Return a digest of the nodes' resources. Their names count only for their order, which breaks ties."""
    shapes = [(node.cpu_milli, float(node.memory_mib), node.gpu, node.model, node.max_pods) for node in _by_name(nodes)]
    return hashlib.sha256(repr(shapes).encode()).hexdigest()


def _jobs_digest(jobs: Jobs) -> str:
    labels = (jobs.specs, jobs.queues, jobs.priorities)
    digest = hashlib.sha256(repr([each.values for each in labels]).encode())
    for column in (jobs.sizes, jobs.arrivals - jobs.arrivals.min(), jobs.durations, *(each.codes for each in labels)):
        digest.update(column.tobytes())
    return digest.hexdigest()


def _queues_digest(queues: Queues) -> str:
    return hashlib.sha256(repr(dataclasses.replace(queues, source="")).encode()).hexdigest()
