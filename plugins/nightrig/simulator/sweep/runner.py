"""Compute the runs of a sweep that are not stored yet, on all cores."""

import functools
import os
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from nightrig.errors import SetupError
from nightrig.simulator.engine import arrivals, typical
from nightrig.simulator.engine.encoding import Cluster, Workload
from nightrig.simulator.engine.records import Context
from nightrig.simulator.simulation import Run
from nightrig.simulator.sweep import outcomes
from nightrig.simulator.sweep.definition import Case, Sweep
from nightrig.simulator.sweep.outcomes import Outcome


class Finished(NamedTuple):
    case: Case
    outcome: Outcome
    computed: bool  # False if it came from storage.


class Runner:
    """Making one reads and checks these traces, so bad input is refused before any run."""

    def __init__(self, sweep: Sweep, workloads: Collection[str]) -> None:
        self._sweep = sweep
        cluster = Cluster(sweep.nodes.read_nodes())
        if cluster.gpus == 0:
            raise SetupError(f"{sweep.nodes}: no node has a GPU, and a sweep compares GPU allocation; add some")
        self._workloads = {name: self._prepare(name, cluster) for name in workloads}
        self._digests = {name: outcomes.content_digest(workload) for name, workload in self._workloads.items()}
        self._context = functools.lru_cache(maxsize=8)(self._make_context)

    def run(self, cases: Collection[Case], jobs: int | None = None) -> Iterator[Finished]:
        # Threads suffice, since the engine releases the GIL, and they cannot outlive a killed sweep.
        pool = ThreadPoolExecutor(jobs or _cores())
        try:
            yield from pool.map(self._finish, cases)
        finally:
            pool.shutdown(cancel_futures=True)

    def _prepare(self, name: str, cluster: Cluster) -> Workload:
        source = self._sweep.traces[name]
        pods = source.read_pods(cluster.nodes)
        try:
            workload = Workload(pods, cluster)
            arrivals.check_tunable(workload, self._sweep.tune)
        except SetupError as error:
            raise SetupError(f"{source}: {error}") from None
        return workload

    def _make_context(self, workload: str, policy: str) -> Context:
        return typical.context_for(self._workloads[workload], self._sweep.policies[policy].settings)

    def _finish(self, case: Case) -> Finished:
        settings = self._sweep.settings(case)
        key = outcomes.key(self._digests[case.workload], settings)
        if stored := outcomes.load(key):
            return Finished(case, stored, computed=False)
        run = Run(self._workloads[case.workload], self._context(case.workload, case.policy), settings)
        outcome = outcomes.of(run.result)
        outcomes.save(key, outcome)
        return Finished(case, outcome, computed=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
