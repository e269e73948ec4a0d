"""Compute the runs of a sweep that fills a cluster with pods."""

import functools
import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nightrig.errors import SetupError
from nightrig.simulator.engine import arrivals, records, scoring
from nightrig.simulator.engine.encoding import Cluster, Workload
from nightrig.simulator.engine.records import Array, Context
from nightrig.simulator.model import WHOLE_GPU
from nightrig.simulator.policies.custom import CustomPolicy
from nightrig.simulator.result import Result, curves_by_load
from nightrig.simulator.simulation import Run
from nightrig.simulator.sweep import cache
from nightrig.simulator.sweep.cache import FinishedRun
from nightrig.simulator.sweep.definition import Case, Sweep

# Stored runs are reused only under the same version. Change it whenever a result changes, which
# tests/unit/simulator/sweep/test_golden.py detects. Any text that has not been used before will do.
ENGINE_VERSION = "465843a36886387b"

KINDS = ("CPU-only", "shared GPU", "one GPU", "several GPUs")


@dataclass(frozen=True)
class Outcome:
    """What a sweep stores of one run."""

    gpus: int
    pods: int
    most_allocated: float  # In percent.
    curves: Array  # As `curves_by_load` gives them.
    failed_by_reason: dict[str, int]
    failed_by_kind: dict[str, int]

    def allocation_at(self, tune: float) -> float:
        """Return the allocation at the load that the run was tuned to or, without tuning, the highest allocation."""
        if not tune:
            return self.most_allocated
        reached = self.curves[0, :-1][: round(100 * tune) + 1]
        known = reached[~np.isnan(reached)]
        return float(known[-1]) if len(known) else 0.0


class Runner:
    """Runs cases. The constructor reads the traces and compiles the policies, to refuse bad input before any run."""

    def __init__(self, sweep: Sweep, cases: Collection[Case]) -> None:
        self._sweep, self._cases = sweep, cases
        cluster = Cluster(sweep.nodes.read_nodes())
        if cluster.gpus == 0:
            raise SetupError(f"{sweep.nodes}: no node has a GPU, and a sweep compares GPU allocation; add some")
        self._workloads = {name: self._prepare(name, cluster) for name in sorted({case.workload for case in cases})}
        self._digests = {name: _content_digest(workload) for name, workload in self._workloads.items()}
        policy_files = {label: sweep.policies[label].file for label in sorted({case.policy for case in cases})}
        self._custom = {label: CustomPolicy(file) for label, file in policy_files.items() if file}
        self._context = functools.lru_cache(maxsize=8)(self._make_context)

    def run(self, jobs: int | None = None) -> Iterator[FinishedRun[Case, Outcome]]:
        return cache.in_parallel(self._load_or_compute, self._cases, jobs)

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
        return scoring.context_for(self._workloads[workload], self._sweep.policies[policy].settings)

    def _load_or_compute(self, case: Case) -> FinishedRun[Case, Outcome]:
        settings, custom = self._sweep.settings(case), self._custom.get(case.policy)

        def compute() -> dict[str, Any]:
            given = (self._workloads[case.workload], self._context(case.workload, case.policy), settings)
            outcome = _outcome(custom.run(*given) if custom else Run(*given).result)
            return vars(outcome) | {"curves": nan_to_none(outcome.curves)}

        inputs = [self._digests[case.workload], custom.digest if custom else "", vars(settings)]
        return FinishedRun(case, *cache.load_or_compute(ENGINE_VERSION, inputs, compute, _parse))


def _outcome(result: Result) -> Outcome:
    placements = result.first.placements
    kinds = result.first.queue.workload.requests["kind"][placements["request"][placements["outcome"] < records.PLACED]]
    counts = np.bincount(np.minimum(kinds, 2) - records.CPU_ONLY, minlength=len(KINDS)).tolist()
    values = curves_by_load(result.first.samples, result.gpus)
    capacity = WHOLE_GPU * result.gpus
    allocated = 100 * (capacity - int(result.first.samples["gpu_free"].min(initial=capacity))) / capacity
    by_kind = dict(zip(KINDS, counts, strict=True))
    return Outcome(result.gpus, len(placements), allocated, values, result.failures_by_filter, by_kind)


def _content_digest(workload: Workload) -> str:
    """Return a digest of the nodes and pods. File names, separators and row order do not change it."""
    times = [(pod.created, pod.deleted) for pod in workload.pods] if workload.timed else []
    digest = hashlib.sha256(repr((workload.cluster.nodes, [pod.needs for pod in workload.examples], times)).encode())
    digest.update(workload.request_of.tobytes() + workload.unscheduled.tobytes())
    return digest.hexdigest()


def _parse(stored: dict[str, Any]) -> Outcome:
    fields: dict[str, Any] = stored | {"curves": np.array(stored["curves"], float)}
    return Outcome(**fields)


def nan_to_none(values: Array) -> list[object]:
    """Return plain lists, with None for NaN."""
    return list(np.where(np.isnan(values), np.array(None), values).tolist())
