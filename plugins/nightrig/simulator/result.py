"""What a run leaves behind."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from nightrig.simulator import curves
from nightrig.simulator.engine import fragmentation, records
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


@dataclass
class Phase:
    """The cluster at a named point of the run."""

    tag: str
    states: Array  # Of the nodes, by rank.
    shapes: Array
    batch: Batch  # What led here.
    involved: Array  # The positions in its queue that this phase dealt with.

    @cached_property
    def nodes(self) -> list[Node]:
        """By rank, which breaks ties."""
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
    """`curves` and `pods` are Arrow tables; `.to_pandas()` and `.to_pylist()` convert them."""

    def __init__(self, first: Batch) -> None:
        self.first = first
        self.story: list[Batch | Phase] = [first]
        self.queues = [first.queue]  # The workload's, then the apps'.
        self.victims: Array = np.zeros(0, np.int64)
        self.gpus = first.queue.workload.cluster.gpus

    @property
    def phases(self) -> dict[str, Phase]:
        return {step.tag: step for step in self.story if isinstance(step, Phase)}

    @property
    def curves(self) -> pa.Table:
        """Allocation and fragmentation, in percent, for each percent of load while the workload arrived."""
        values = curves.by_load(self.first.samples, self.gpus)
        columns = {name: pa.array(row, mask=np.isnan(row)) for name, row in zip(curves.NAMES, values, strict=True)}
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
                "reason": FAILURES[outcome] if outcome < PLACED else None,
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
        counts = np.bincount(self._placements["outcome"], minlength=len(FAILURES)).tolist()
        return {reason: count for reason, count in zip(FAILURES, counts, strict=False) if count}

    @property
    def unscheduled(self) -> int:
        return sum(self.failures.values())

    @property
    def load(self) -> float:
        """The GPU demand that arrived, in percent of the cluster."""
        return 100 * int(self.first.samples["arrived"].max(initial=0)) / (WHOLE_GPU * self.gpus or 1)

    @property
    def _placements(self) -> Array:
        return np.concatenate([queue.placements for queue in self.queues])
