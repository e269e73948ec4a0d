"""The result of a run: its phases, its pods and the paper's curves."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from nightrig.simulator.engine import fragmentation, records, shortages
from nightrig.simulator.engine.records import DELETED, FAILURES, PLACED, Array
from nightrig.simulator.engine.scheduler import Batch
from nightrig.simulator.model import WHOLE_GPU, Node, Pod

_POD_COLUMNS = pa.schema(
    {
        "name": pa.string(),
        "namespace": pa.string(),
        "cpu_milli": pa.int64(),
        "memory_mib": pa.float64(),
        "num_gpu": pa.int64(),
        "gpu_milli": pa.int64(),
        "gpu_spec": pa.string(),
        "status": pa.string(),
        "node": pa.string(),
        "gpu_index": pa.list_(pa.int64()),
        "reason": pa.string(),
        "evicted": pa.bool_(),
    }
)

CURVES = ("allocation", "fragmentation", "fragmentation_ratio")
_MAX_LOAD = 1000


@dataclass
class Phase:
    """The cluster at a named point of the run."""

    tag: str
    states: Array  # Of the nodes, by rank.
    shapes: Array
    batch: Batch  # The events that led here.
    involved: Array  # The positions in its queue that this phase dealt with.

    @cached_property
    def nodes(self) -> list[Node]:
        """The nodes in the order of their ranks, which break ties."""
        by_name = self.batch.queue.workload.cluster.nodes
        return [by_name[index] for index in self.states["index"].tolist()]

    @property
    def allocation(self) -> dict[str, tuple[int, int]]:
        """Used and total milli-CPU, bytes of memory, GPUs that are not idle, and milli-GPU."""
        empty = self.batch.queue.workload.cluster.states
        fields = {"MilliCpu": "cpu_free", "Memory": "memory_free", "Gpu": "idle", "MilliGpu": "gpu_free"}
        totals = {name: sum(empty[field].tolist()) for name, field in fields.items()}
        return {name: (total - sum(self.states[fields[name]].tolist()), total) for name, total in totals.items()}

    @cached_property
    def fragmentation(self) -> dict[str, float]:
        """The free milli-GPU in each of the paper's classes, then all of it, then the fragmented part."""
        classes, totals = fragmentation.measure(self.states, self.shapes)
        amounts = dict(zip(fragmentation.CLASSES, classes.sum(axis=0).tolist(), strict=True))
        return amounts | {"idle_gpu_milli": float(self.states["gpu_free"].sum()), "frag_gpu_milli": float(totals.sum())}

    def percent_of_free(self, amount: float) -> float:
        return 100 * amount / (self.fragmentation["idle_gpu_milli"] or 1)

    @property
    def placed(self) -> list[tuple[Pod, Node, list[int]]]:
        return [
            (pod, self.nodes[rank], records.device_list(devices))
            for pod, (_, outcome, rank, devices) in zip(
                self.batch.queue.pods, self.batch.placements.tolist(), strict=True
            )
            if outcome == PLACED
        ]

    @property
    def failed(self) -> list[Pod]:
        positions = self.involved[self.batch.placements["outcome"][self.involved] < PLACED]
        return [self.batch.queue.pods[position] for position in positions.tolist()]


class Result:
    """The result of `simulate`. `curves` and `pods` are Arrow tables, with `.to_pandas()` and `.to_pylist()`."""

    def __init__(self, first: Batch) -> None:
        self.first = first
        self.steps: list[Batch | Phase] = [first]
        self.queues = [first.queue]  # The workload's, then the apps'.
        self.victims: Array = np.zeros(0, np.int64)
        self.gpus = first.queue.workload.cluster.gpus

    @property
    def phases(self) -> dict[str, Phase]:
        return {step.tag: step for step in self.steps if isinstance(step, Phase)}

    @property
    def curves(self) -> pa.Table:
        """Allocation and fragmentation, in percent, for each percent of load while the workload arrived."""
        values = curves_by_load(self.first.samples, self.gpus)
        columns = {name: pa.array(row, mask=np.isnan(row)) for name, row in zip(CURVES, values, strict=True)}
        return pa.table({"load": np.arange(values.shape[1]), **columns})

    @property
    def pods(self) -> pa.Table:
        """Each pod, in the order of the queue, and where it is at the end."""
        nodes, evicted = self.phases["InitSchedule"].nodes, set(self.victims.tolist())
        pods = [pod for queue in self.queues for pod in queue.pods]
        rows = [
            pod._asdict()
            | {
                "status": {PLACED: "placed", DELETED: "deleted"}.get(outcome, "failed"),
                "node": nodes[rank].name if outcome >= PLACED else None,
                "gpu_index": records.device_list(devices),
                "reason": self._reasons.get(position),
                "evicted": position in evicted,
            }
            for position, (pod, (_, outcome, rank, devices)) in enumerate(
                zip(pods, self._placements.tolist(), strict=True)
            )
        ]
        return pa.Table.from_pylist(rows, _POD_COLUMNS)

    @property
    def evicted(self) -> list[Pod]:
        return [self.first.queue.pods[position] for position in self.victims.tolist()]

    @property
    def failures(self) -> dict[str, int]:
        """How many pods failed for each reason."""
        return dict(Counter(self._reasons.values()))

    @property
    def failures_by_filter(self) -> dict[str, int]:
        """How many pods failed at each filter, taking the last that any node reached. It costs less than `failures`."""
        counts = np.bincount(self._placements["outcome"], minlength=len(FAILURES)).tolist()
        return {reason: count for reason, count in zip(FAILURES, counts, strict=False) if count}

    @property
    def unscheduled(self) -> int:
        return sum(self.failures_by_filter.values())

    @property
    def load(self) -> float:
        """The GPU demand that arrived, in percent of the cluster."""
        return 100 * int(self.first.samples["arrived"].max(initial=0)) / (WHOLE_GPU * self.gpus or 1)

    @cached_property
    def _reasons(self) -> dict[int, str]:
        """Why each failed pod failed, by its position in `_placements`."""
        untried = np.flatnonzero(self._placements["outcome"] == records.FAILED_BEFORE).tolist()
        reasons, start = dict.fromkeys(untried, FAILURES[records.FAILED_BEFORE]), 0
        for queue in self.queues:
            for step in self.steps:
                if isinstance(step, Batch) and step.queue is queue:
                    reasons |= {start + position: reason for position, reason in shortages.reasons(step).items()}
            start += len(queue.sources)
        return reasons

    @property
    def _placements(self) -> Array:
        return np.concatenate([queue.placements for queue in self.queues])


def curves_by_load(samples: Array, gpus: int) -> Array:
    """Return the samples averaged by load, rounded as the paper's analysis scripts round them.

    There is a row for each of `CURVES`, and a column for each percent of load up to one past the highest. A load
    without samples takes those of its two neighbours, and is NaN if they have none either.
    """
    if gpus == 0 or len(samples) == 0:
        return np.zeros((len(CURVES), 0))
    free, fragmented = samples["gpu_free"], np.clip(samples["fragmentation"], 0, samples["gpu_free"])
    values = _two_decimals(
        np.stack([(WHOLE_GPU * gpus - free) / gpus / 10, fragmented, 100 * fragmented / np.maximum(free, 1)])
    )
    loads = np.rint(samples["arrived"] / gpus / 10)
    columns = min(int(loads[-1]), _MAX_LOAD) + 1
    starts = np.searchsorted(loads, np.arange(-1, columns + 3)).tolist()
    means = np.full((len(CURVES), columns + 1), np.nan)
    for load in range(columns + 1):
        before, start, end, after = starts[load : load + 4]
        if start == end:
            start, end = before, after
        if start < end:  # Summed as NumPy's mean does, or a mean that ends in 5 would round the other way.
            means[:, load] = np.add.reduce(values[:, start:end], axis=1) / (end - start)
    means[0] = means[0].round(2)
    means[1] = (100 * means[1] / 1000 / gpus).round(2)
    return means


def _two_decimals(values: Array) -> Array:
    """Round as Python's `round` does, which differs from NumPy's only next to a half."""
    hundredths = values * 100
    rounded = np.rint(hundredths)
    doubtful = np.abs(hundredths - rounded) > 0.4999
    rounded /= 100
    rounded[doubtful] = [round(value, 2) for value in values[doubtful].tolist()]
    return np.asarray(rounded)
