"""Typical pods, and a node's fragmentation: the free GPU that a typical pod, drawn by frequency, could not use.

`exact` follows the paper's definition, shape by shape and in its order of additions. `from_table` is faster, and gives
the same value but for rounding.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nightrig.simulator.engine.encoding import Workload
from nightrig.simulator.engine.jit import entry, helper, inlined
from nightrig.simulator.engine.records import NO_DEVICE, SHAPE, SHARED, Array, Context, NodeState, Request
from nightrig.simulator.model import WHOLE_GPU
from nightrig.simulator.settings import Settings

_Shape = tuple[int, int, int, str]  # CPU, milli-GPU, GPUs, models. Memory is no part of it.

CLASSES = ("q1_lack_both", "q2_lack_gpu", "q3_satisfied", "q4_lack_cpu", "xl_satisfied", "xr_lack_cpu", "no_access")
_MAX_TABLE_CELLS = 2_000_000


def typical_pods(workload: Workload, settings: Settings) -> Array:
    """Return the commonest shapes of the workload, as records of SHAPE."""
    shapes = [
        (cpu, gpus, milli, workload.cluster.model_mask(spec), frequency)
        for (cpu, milli, gpus, spec), frequency in _frequencies(_weights(workload, settings), settings)
    ]
    return np.array(shapes, SHAPE)


def unusable_by_model(shapes: Array, models: int) -> Array:
    """Return for each model the frequency of the shapes that never use its GPUs."""
    accepted = shapes["models"] >> np.arange(models)[:, None] & 1
    return np.asarray((shapes["frequency"] * ((shapes["milli"] == 0) | (accepted == 0))).sum(axis=1))


def _weights(workload: Workload, settings: Settings) -> dict[_Shape, float]:
    weights: dict[_Shape, float] = defaultdict(float)
    for pod, count in zip(workload.examples, np.bincount(workload.request_of).tolist(), strict=True):
        if pod.num_gpu or settings.typical_cpu_pods:
            extra = pod.num_gpu * max(settings.gpu_weight, 0) if pod.gpu_milli == WHOLE_GPU else 0
            shape = (pod.scored_cpu, pod.gpu_milli, pod.num_gpu, pod.gpu_spec if pod.num_gpu else "")
            weights[shape] += count * (1 + extra)
    return weights


def _frequencies(weights: dict[_Shape, float], settings: Settings) -> list[tuple[_Shape, float]]:
    ranked = sorted(((weight, shape) for shape, weight in weights.items()), reverse=True)
    total = sum(weight for weight, _ in ranked)
    threshold = settings.popularity_threshold if settings.popularity_threshold > 0 else 60
    step = settings.increase_step if settings.increase_step > 0 else 10
    taken, covered = 0, 0.0
    while taken < len(ranked) and covered < threshold * total / 100:
        for weight, _ in ranked[taken : taken + step]:
            covered += weight
        taken += step
    share = covered / total if taken < len(ranked) else 1.0
    return [(shape, weight / total / share) for weight, shape in ranked[:taken]]


class Change(NamedTuple):
    """What a placement would take from a node."""

    cpu: int
    whole_gpus: int
    device: int
    milli: int


UNCHANGED = Change(0, 0, NO_DEVICE, 0)


@inlined
def placing(pod: Request, device: int) -> Change:
    if pod.kind == SHARED:
        return Change(pod.cpu, 0, device, pod.milli)
    return Change(pod.cpu, pod.gpus, NO_DEVICE, 0)


def tabulate(shapes: Array, models: int, most_gpus: int) -> Context:
    """Return a context with the lookup table of `from_table`.

    `usable[model, level, column]` is the total frequency of the shapes that can use a device. `level` counts the
    CPU requests that the node can still meet. Shared shapes are in the column `columns[free milli-GPU]`, and whole
    ones in the column whose number is that of the node's idle devices.
    """
    shapes.setflags(write=False)  # Runs share them, and users' policies see them.
    cpu_levels = np.unique(shapes["cpu"])
    shared = shapes[(shapes["milli"] > 0) & (shapes["milli"] < WHOLE_GPU)]
    whole = shapes[(shapes["milli"] == WHOLE_GPU) & (shapes["gpus"] <= most_gpus)]
    milli_levels = np.unique(shared["milli"])
    first_shared = most_gpus + 1
    columns = first_shared + np.searchsorted(milli_levels, np.arange(WHOLE_GPU + 1), side="right")
    size = (models, len(cpu_levels) + 1, first_shared + len(milli_levels) + 1)
    usable = np.zeros(size if np.prod(size) <= _MAX_TABLE_CELLS else (0, 0, 0))
    for model, table in enumerate(usable):
        for group, column in ((whole, whole["gpus"]), (shared, columns[shared["milli"]])):
            level = np.searchsorted(cpu_levels, group["cpu"], side="right")
            np.add.at(table, (level, column), group["frequency"] * (group["models"] >> model & 1))
        for part in (table[:, :first_shared], table[:, first_shared:]):
            part[:] = part.cumsum(axis=0).cumsum(axis=1)
    return Context(shapes, cpu_levels, columns.astype(np.uint16), usable, float(shapes["frequency"].sum()))


@inlined
def from_table(node: NodeState, context: Context, change: Change) -> float:
    if len(context.usable) == 0:  # Too many shapes for a table.
        return exact(node, context.shapes, change)
    table = context.usable[node.model, cpu_level(context.cpu_levels, node.cpu_free - change.cpu)]
    idle = node.idle - change.whole_gpus
    usable = -change.whole_gpus * WHOLE_GPU * table[context.columns[WHOLE_GPU]]
    for device in range(node.gpus):
        free = node.devices[device]
        if device == change.device:
            idle -= free == WHOLE_GPU
            free -= change.milli
        usable += free * table[context.columns[free]]
    usable += idle * WHOLE_GPU * table[idle]
    total = node.gpu_free - change.whole_gpus * WHOLE_GPU - change.milli
    return float(total * context.coverage - usable)


@inlined
def exact_gain(node: NodeState, context: Context, change: Change) -> float:
    """Return by how much the change lowers fragmentation."""
    if change.whole_gpus == change.milli == 0:
        level = cpu_level(context.cpu_levels, node.cpu_free)
        if node.gpu_free == 0 or level == cpu_level(context.cpu_levels, node.cpu_free - change.cpu):
            return 0.0
    return exact(node, context.shapes, UNCHANGED) - exact(node, context.shapes, change)


@helper
def exact(node: NodeState, shapes: Array, change: Change) -> float:
    q1, q2, _, q4, xl, xr, no_access = _classes(node, shapes, change)
    return q1 + q2 + q4 + xl + xr + no_access


def measure(nodes: Array, shapes: Array) -> tuple[Array, Array]:
    """Return each node's seven `CLASSES`, and its fragmentation."""
    classes, totals = np.empty((len(nodes), len(CLASSES))), np.empty(len(nodes))
    _measure(nodes, shapes, classes, totals)
    return classes, totals


@entry
def _measure(nodes: Array, shapes: Array, classes: Array, totals: Array) -> None:
    for index in range(len(nodes)):
        for column, amount in enumerate(_classes(nodes[index], shapes, UNCHANGED)):
            classes[index, column] = amount
        totals[index] = exact(nodes[index], shapes, UNCHANGED)


@helper
def _classes(node: NodeState, shapes: Array, change: Change) -> tuple[float, float, float, float, float, float, float]:
    q1 = q2 = q3 = q4 = xl = xr = no_access = 0.0
    cpu_free = node.cpu_free - change.cpu
    total = node.gpu_free - change.whole_gpus * WHOLE_GPU - change.milli
    for index in range(len(shapes)):
        shape = shapes[index]
        cpu_fits, amount = cpu_free >= shape.cpu, shape.frequency * total
        if shape.milli == 0:
            xl += amount * cpu_fits
            xr += amount * (not cpu_fits)
        elif not shape.models >> node.model & 1:
            no_access += amount
        else:
            large_enough, too_small = _split_devices(node, change, shape.milli)
            if large_enough >= shape.gpus and cpu_fits:
                q2 += shape.frequency * too_small
                q3 += shape.frequency * (total - too_small)
            elif large_enough >= shape.gpus:
                q4 += amount
            elif cpu_fits:
                q2 += amount
            else:
                q1 += amount
    return q1, q2, q3, q4, xl, xr, no_access


@inlined
def _split_devices(node: NodeState, change: Change, milli: int) -> tuple[int, int]:
    """Return how many devices have `milli` free, and how much is free on the others."""
    large_enough, too_small = -change.whole_gpus, 0
    for device in range(node.gpus):
        free = node.devices[device] - change.milli * (device == change.device)
        large_enough += free >= milli
        too_small += free * (free < milli)
    return large_enough, too_small


@inlined
def cpu_level(levels: Array, cpu_free: int) -> int:
    """Return how many of the typical CPU requests fit into `cpu_free`."""
    count = 0
    for index in range(len(levels)):  # There are few, and counting has no branch to mispredict.
        count += levels[index] <= cpu_free
    return count
