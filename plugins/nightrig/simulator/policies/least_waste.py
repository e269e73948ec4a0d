"""LeastWaste: the placement that least raises the GPU that is expected to stay permanently unallocated.

`with_tables` works out once, from the typical pods and the empty cluster, what `score` looks up. CPU is counted as the
GPU that it is worth at the workload's own rate, so the constants are plain ratios or milli-GPU.
docs/simulator-policies.md says how they were tuned.
"""

import math

import numpy as np

from nightrig.simulator.engine import records
from nightrig.simulator.engine.fragmentation import cpu_level
from nightrig.simulator.engine.jit import entry, inlined
from nightrig.simulator.engine.records import NO_DEVICE, SHARED, Array, Context, NodeState, Record, Request
from nightrig.simulator.model import MAX_GPUS, WHOLE_GPU

_STRANDED, _STARVED, _BROKEN, _SCARCE = 0.43, 0.56, 0.17, 0.43  # The weight of each kind of waste.
_CPU_YIELD = 0.77  # The share of a node's free CPU that will be used.
_CPU_RESERVE = 116.0  # The CPU that is always left over.
_CPU_SPREAD = 374.0  # How much pods' CPU requests vary around their mean.
_LITTLE_NEED = 200.0  # Below this need of CPU, the stranded GPU shrinks to 0.
_EMPTY_NODE_PENALTY = 14.0  # For each further GPU of an empty node with more than two.
_FULLER_GPU, _FULLER_CPU = 0.00215, 0.0088
_POINT = 10.5  # Waste per point. It is coarse so that ties go to the same few nodes, and the others stay empty.

_WASTE_SCALE = 30.0  # A pod that leaves this much more waste is e times less likely to be sent to a gap.
_RARE = 0.043  # A gap that only this share of the shared pods fit stays empty one time in e.
# `_fill_gaps` ignores that gaps compete for pods, so every open gap gets a penalty, and a wide one a larger one.
_OPEN_RISK, _WIDE_RISK = 40.0, 60.0
_OWN_CPU = 0.5  # In a gap's need of CPU, the weight of the pods that fit it against the workload's mean.


def score(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    tables = context.waste_tables[0]
    need = 0.0
    for device in range(node.gpus):
        need += tables.gap_need[node.devices[device]]
    shortage = context.shortages[cpu_level(context.cpu_levels, node.cpu_free)]
    before = _node_waste(tables, shortage, node.cpu_free, need, node.idle) - _node_penalty(tables, node, pod)
    cpu_left = node.cpu_free - pod.cpu
    shortage = context.shortages[cpu_level(context.cpu_levels, cpu_left)]
    if pod.kind != SHARED:
        after = _node_waste(tables, shortage, cpu_left, need - pod.demand, node.idle - pod.gpus)
        return _points(before - after), NO_DEVICE
    least, choice, tried = math.inf, NO_DEVICE, -1
    for device in range(node.gpus):
        free = node.devices[device]
        if free >= pod.milli and free != tried:
            tried, left = free, free - pod.milli
            need_left = need - tables.gap_need[free] + tables.gap_need[left]
            after = _node_waste(tables, shortage, cpu_left, need_left, node.idle - (free == WHOLE_GPU))
            after += tables.gap_waste[left] - tables.gap_waste[free]
            if after < least:
                least, choice = after, device
    return _points(before - least), choice


@inlined
def _node_waste(tables: Record, shortage: Record, cpu_free: int, need: float, idle: int) -> float:
    """Return the GPU that lacks CPU to go with it, plus the idle GPUs that multi-GPU pods cannot use."""
    short = need + _CPU_RESERVE - _CPU_YIELD * cpu_free * tables.gpu_per_cpu
    stranded = (short + math.sqrt(short * short + _CPU_SPREAD**2)) / 2  # A smooth max(0, short).
    stranded *= min(1.0, need / _LITTLE_NEED) * (tables.gpu_per_cpu > 0)
    starved = shortage.starved * min(need, WHOLE_GPU)
    return float(_STRANDED * stranded + _STARVED * starved + _BROKEN * shortage.broken[idle])


@inlined
def _node_penalty(tables: Record, node: NodeState, pod: Request) -> float:
    """Return a cost that spares scarce models, keeps empty nodes for very large pods, and favours fuller nodes."""
    cost = _SCARCE * tables.scarcity[node.model] * pod.demand
    if node.idle == node.gpus and node.gpus > 2:
        cost += _EMPTY_NODE_PENALTY * (node.gpus - 1)
    if pod.gpus:
        return float(cost + _FULLER_GPU * node.gpu_free)
    return float(cost + _FULLER_CPU * node.cpu_free * tables.gpu_per_cpu)


@inlined
def _points(gain: float) -> int:
    return 50 + math.floor(gain / _POINT + 0.5)


def with_tables(context: Context, nodes: Array) -> Context:
    """Return the context with the tables that `score` needs."""
    pods = context.shapes[context.shapes["gpus"] > 0]
    demand = pods["frequency"] * pods["gpus"] * pods["milli"]
    demand_share = demand / (demand.sum() or 1)
    cpu = (pods["frequency"] * pods["cpu"]).sum()

    tables = np.zeros(1, records.WASTE_TABLES)
    tables["gpu_per_cpu"] = gpu_per_cpu = demand.sum() / cpu if cpu else 0.0
    tables["gap_waste"], tables["gap_need"] = _gaps(pods[pods["milli"] < WHOLE_GPU], gpu_per_cpu)
    scarcity = _scarcity(pods["models"], demand_share, nodes)
    tables["scarcity"][0, : len(scarcity)] = scarcity
    return context._replace(waste_tables=tables, shortages=_shortages(pods, demand_share, context.cpu_levels))


def _gaps(shared: Array, gpu_per_cpu: float) -> tuple[Array, Array]:
    """Return, for each amount free on a device, the expected waste and the CPU needed to fill the rest."""
    sizes, size_of = np.unique(shared["milli"], return_inverse=True)
    weights = np.bincount(size_of, shared["frequency"])
    cpus = np.bincount(size_of, shared["frequency"] * shared["cpu"]) / weights * gpu_per_cpu
    waste, need = np.zeros((2, WHOLE_GPU + 1))
    _fill_gaps(sizes, weights / (weights.sum() or 1), cpus, waste, need)
    need = _OWN_CPU * need + (1 - _OWN_CPU) * (np.arange(WHOLE_GPU + 1) - waste)
    need[WHOLE_GPU] = WHOLE_GPU  # Any pod may come to an idle device.
    free = np.arange(WHOLE_GPU) / WHOLE_GPU
    waste[:WHOLE_GPU] += _OPEN_RISK * free * (1 - free) + _WIDE_RISK * free**4
    return waste, need


@entry
def _fill_gaps(sizes: Array, shares: Array, cpus: Array, waste: Array, need: Array) -> None:
    """Fill `waste` and `need`. A gap stays if no pod comes for it, or else becomes the gap that the pod leaves."""
    for gap in range(len(waste)):
        fitting = odds = wasted = needed = 0.0
        for index in range(len(sizes)):
            left = gap - sizes[index]
            if left >= 0:
                chance = shares[index] * math.exp(-waste[left] / _WASTE_SCALE)
                fitting += shares[index]
                odds += chance
                wasted += chance * waste[left]
                needed += chance * (cpus[index] + need[left])
        unfilled = math.exp(-fitting / _RARE)
        scale = (1 - unfilled) / odds if odds else 0.0
        waste[gap], need[gap] = unfilled * gap + scale * wasted, scale * needed


def _scarcity(accepted: Array, demand_share: Array, nodes: Array) -> Array:
    """Return for each model the share of its GPUs that pods tied to some models will need in a full cluster."""
    supply = np.bincount(nodes["model"], nodes["gpus"])
    accepts = accepted[:, None] >> np.arange(len(supply)) & 1
    reach = accepts @ supply
    tied = (reach > 0) & (reach < supply.sum())
    return np.asarray(np.minimum(1, demand_share[tied] * supply.sum() / reach[tied] @ accepts[tied]))


def _shortages(pods: Array, demand_share: Array, cpu_levels: Array) -> Array:
    shortages = np.zeros(len(cpu_levels) + 1, records.SHORTAGE)
    first_level = np.searchsorted(cpu_levels, pods["cpu"], side="right")  # The lowest at which each pod fits.

    def fitting(amounts: Array) -> Array:
        by_level = np.zeros((len(shortages), *amounts.shape[1:]))
        np.add.at(by_level, first_level, amounts)
        return np.asarray(by_level.cumsum(axis=0))

    single = pods["frequency"] * (pods["gpus"] == 1) / (pods["frequency"].sum() or 1)
    shortages["starved"] = single.sum() - fitting(single)
    several, idle, gpus = demand_share * (pods["gpus"] > 1), np.arange(MAX_GPUS + 1), pods["gpus"][:, None]
    shortages["broken"] = WHOLE_GPU * (several.sum() * idle - fitting(several[:, None] * (idle // gpus * gpus)))
    return shortages
