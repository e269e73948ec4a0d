"""Compute the runs of a sweep that are not stored yet, on all cores."""

import functools
import os
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from nightrig.errors import SetupError
from nightrig.simulator.custom.policy import CustomPolicy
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
    """Making one reads the traces and compiles the policies of these cases, so bad input is refused before any run."""

    def __init__(self, sweep: Sweep, cases: Collection[Case]) -> None:
        self._sweep, self._cases = sweep, cases
        cluster = Cluster(sweep.nodes.read_nodes())
        if cluster.gpus == 0:
            raise SetupError(f"{sweep.nodes}: no node has a GPU, and a sweep compares GPU allocation; add some")
        self._workloads = {name: self._prepare(name, cluster) for name in sorted({case.workload for case in cases})}
        self._digests = {name: outcomes.content_digest(workload) for name, workload in self._workloads.items()}
        files = {label: sweep.policies[label].file for label in sorted({case.policy for case in cases})}
        self._custom = {label: CustomPolicy(file) for label, file in files.items() if file}
        self._context = functools.lru_cache(maxsize=8)(self._make_context)

    def run(self, jobs: int | None = None) -> Iterator[Finished]:
        # Threads suffice, since the engine releases the GIL, and they cannot outlive a killed sweep.
        pool = ThreadPoolExecutor(jobs or _cores())
        try:
            yield from pool.map(self._finish, self._cases)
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
        settings, custom = self._sweep.settings(case), self._custom.get(case.policy)
        key = outcomes.key(self._digests[case.workload], settings, custom.digest if custom else "")
        if stored := outcomes.load(key):
            return Finished(case, stored, computed=False)
        given = (self._workloads[case.workload], self._context(case.workload, case.policy), settings)
        outcome = outcomes.of(custom.run(*given) if custom else Run(*given).result)
        outcomes.save(key, outcome)
        return Finished(case, outcome, computed=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
