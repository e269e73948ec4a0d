"""Which pods arrive, and in what order: shuffling, tuning to a load, inflation, and timed events."""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from nightrig.errors import SetupError
from nightrig.simulator.engine import records, rng
from nightrig.simulator.engine.encoding import Workload
from nightrig.simulator.engine.jit import entry
from nightrig.simulator.engine.records import Array
from nightrig.simulator.model import MAX_PODS, WHOLE_GPU, Pod
from nightrig.simulator.settings import Settings


@dataclass
class Queue:
    """Pods of a workload, by their index in it. The last `copies` are copies, named with `suffix`."""

    workload: Workload
    sources: Array
    copies: int = 0
    suffix: str = ""

    @cached_property
    def placements(self) -> Array:
        """Return where each pod is now. The scheduler fills this in."""
        placements = np.zeros(len(self.sources), records.PLACEMENT)
        placements["request"] = self.workload.request_of[self.sources]
        placements["outcome"], placements["node"] = records.FAILED_BEFORE, records.NO_NODE
        return placements

    @cached_property
    def pods(self) -> list[Pod]:
        pods = [self.workload.pods[source] for source in self.sources.tolist()]
        originals = len(pods) - self.copies
        taken = {pod.name for pod in self.workload.pods}
        for number, pod in enumerate(pods[originals:]):
            name = f"{pod.name}-{self.suffix}-{number}"
            while name in taken:  # The input may be a snapshot, with copies of its own.
                name += "-again"
            pods[originals + number] = pod._replace(name=name)
        return pods

    def events(self) -> Array:
        """Return the events: `i` creates the pod at that position and `~i` deletes it. Pods with no time come first."""
        attempted = np.flatnonzero(~self.workload.unscheduled[self.sources])
        if not self.workload.timed:
            return attempted
        timed = []
        for position in attempted.tolist():
            pod = self.workload.pods[self.sources[position]]
            timed.append((_seconds(pod.created, -math.inf), position))
            if pod.deleted:
                timed.append((pod.deleted.timestamp(), ~position))
        return np.array([event for _, event in sorted(timed, key=lambda pair: pair[0])], np.int64)


def initial_queue(workload: Workload, settings: Settings, stream: Array) -> Queue:
    """Return the workload's pods, shuffled and tuned as the settings say."""
    sources = np.arange(len(workload.pods))
    if settings.shuffle:
        rng.shuffle(stream, sources)
    elif workload.timed:
        sources = np.argsort([_seconds(pod.created, math.inf) for pod in workload.pods], kind="stable")
    goal = float(settings.tune) * (WHOLE_GPU * workload.cluster.gpus)
    demand = int(workload.demand.sum())
    if settings.tune <= 0 or demand == goal:
        return Queue(workload, sources)
    if demand > goal:
        kept, counts = np.ones(len(sources), np.bool_), np.arange(len(sources) + 1)
        _drop(stream, workload.demand[sources], demand, goal, kept, counts & -counts)
        return Queue(workload, sources[kept])
    check_tunable(workload, settings.tune)
    copies = np.empty(2 * MAX_PODS, np.int32)  # Only the pages that get written cost memory.
    milli = workload.requests["milli"][workload.request_of]
    count = _copy(stream, workload.demand, milli, demand, goal, copies)
    return Queue(workload, np.concatenate([sources, copies[:count]]), count, "tuned")


def check_tunable(workload: Workload, tune: float) -> None:
    goal, demand = tune * WHOLE_GPU * workload.cluster.gpus, int(workload.demand.sum())
    if goal > 0 and demand == 0:
        raise SetupError(f"no pod asks for a GPU, so copies cannot reach a load of {tune}; set tune to 0")
    if goal * len(workload.pods) > MAX_PODS * demand:
        raise SetupError(f"a load of {tune} takes more than {MAX_PODS:,} pods; lower tune")


def inflation_queue(workload: Workload, arrived: Queue, ratio: float, stream: Array) -> Queue:
    """Return random copies of pods, for as long as they and those that have `arrived` fit the cluster's totals."""
    count = len(workload.pods)
    if count * ratio > MAX_PODS:
        raise SetupError(f"an inflation of {ratio} takes more than {MAX_PODS:,} pods; lower it")
    earlier = arrived.workload.requests[arrived.placements["request"]]
    cpu_left = int(workload.cluster.states["cpu"].sum() - earlier["cpu"].sum())
    gpu_left = WHOLE_GPU * workload.cluster.gpus - int(earlier["demand"].sum())
    sources = []
    for _ in range(math.ceil(count * ratio) - count):
        source = rng.draw(stream, count)
        cpu_left -= workload.pods[source].scored_cpu
        gpu_left -= workload.demand[source]
        if cpu_left < 0 or gpu_left < 0:
            break
        sources.append(source)
    return Queue(workload, np.array(sources, np.int64), len(sources), "clone")


def _seconds(time: datetime | None, default: float) -> float:
    return time.timestamp() if time else default


@entry
def _copy(stream: Array, demands: Array, milli: Array, demand: int, goal: float, copies: Array) -> int:
    """Fill `copies` with random pods until the demand reaches the goal, and return their number."""
    for count in range(len(copies)):
        source = rng.below(stream, len(demands))
        if demand + milli[source] > goal:  # One GPU's share, not the pod's demand, as in the paper's simulator.
            return count
        copies[count] = source
        demand += demands[source]
    return len(copies)


@entry
def _drop(stream: Array, demands: Array, demand: int, goal: float, kept: Array, counts: Array) -> None:
    """Drop pods at random positions among those left. `counts` is a Fenwick tree over `kept`."""
    left, widest = len(kept), 1
    while 2 * widest <= len(kept):
        widest *= 2
    while demand > goal:
        skipped, position, span = rng.below(stream, left), 0, widest
        while span:
            if position + span < len(counts):
                if counts[position + span] <= skipped:
                    position += span
                    skipped -= counts[position]
                else:
                    counts[position + span] -= 1
            span //= 2
        kept[position] = False
        demand -= demands[position]
        left -= 1
