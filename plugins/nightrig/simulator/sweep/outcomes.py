"""What a sweep keeps of each run, stored under a key made of everything that decides it."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np

from nightrig import storage
from nightrig.simulator import curves, files
from nightrig.simulator.engine import jit, records
from nightrig.simulator.engine.encoding import Workload
from nightrig.simulator.engine.records import Array
from nightrig.simulator.model import WHOLE_GPU
from nightrig.simulator.result import Result
from nightrig.simulator.settings import Settings

KINDS = ("CPU-only", "shared GPU", "one GPU", "several GPUs")
_FORMAT = 1
_SOURCES = ("simulation.py", "result.py", "curves.py", "custom/*.py", "sweep/outcomes.py")


@dataclass(frozen=True)
class Outcome:
    gpus: int
    pods: int
    most_allocated: float  # In percent.
    curves: Array  # As `curves.by_load` gives them.
    failed_by_reason: dict[str, int]
    failed_by_kind: dict[str, int]

    def allocation_at(self, tune: float) -> float:
        """The paper's figure for the load that the run was tuned to. Without tuning, the most that was allocated."""
        if not tune:
            return self.most_allocated
        reached = self.curves[0, :-1][: round(100 * tune) + 1]
        known = reached[~np.isnan(reached)]
        return float(known[-1]) if len(known) else 0.0


def of(result: Result) -> Outcome:
    placements = result.first.placements
    kinds = result.first.queue.workload.requests["kind"][placements["request"][placements["outcome"] < records.PLACED]]
    counts = np.bincount(np.minimum(kinds, 2) - records.CPU_ONLY, minlength=len(KINDS)).tolist()
    values = curves.by_load(result.first.samples, result.gpus)
    capacity = WHOLE_GPU * result.gpus
    allocated = 100 * (capacity - int(result.first.samples["gpu_free"].min(initial=capacity))) / capacity
    by_kind = dict(zip(KINDS, counts, strict=True))
    return Outcome(result.gpus, len(placements), allocated, values, result.failures, by_kind)


def engine_version() -> str:
    return jit.fingerprint(*_SOURCES)


def content_digest(workload: Workload) -> str:
    """Covers what was read, not how it was saved: file names, separators and row order do not count."""
    times = [(pod.created, pod.deleted) for pod in workload.pods] if workload.timed else []
    digest = hashlib.sha256(repr((workload.cluster.nodes, [pod.needs for pod in workload.examples], times)).encode())
    digest.update(workload.request_of.tobytes() + workload.unscheduled.tobytes())
    return digest.hexdigest()


def key(content: str, settings: Settings, custom_policy: str) -> str:
    described = json.dumps([engine_version(), content, custom_policy, vars(settings)], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def load(key: str) -> Outcome | None:
    """None if the run is not stored, or its file is damaged."""
    try:
        stored = json.loads(storage.read(f"{_folder()}/{key}.json"))
        if stored.pop("format") != _FORMAT:
            return None
        return Outcome(**stored | {"curves": np.array(stored["curves"], float)})
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def save(key: str, outcome: Outcome) -> None:
    stored = {"format": _FORMAT, **vars(outcome), "curves": with_gaps(outcome.curves)}
    files.write(_folder(), {f"{key}.json": json.dumps(stored).encode()})


def with_gaps(values: Array) -> list[object]:
    """Plain lists, with None for NaN."""
    return list(np.where(np.isnan(values), np.array(None), values).tolist())


def _folder() -> str:
    return storage.url("simulator", "runs", engine_version())
