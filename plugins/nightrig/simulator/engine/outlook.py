"""What LeastWaste expects of the pods to come, worked out once from the typical pods and the empty cluster.

CPU is counted as the GPU that it is worth at the workload's own rate, so the constants here and in the policy are
plain ratios or milli-GPU. docs/simulator-policies.md says how they were tuned.
"""

import math

import numpy as np

from nightrig.simulator.engine.jit import entry
from nightrig.simulator.engine.records import OUTLOOK, SHORTAGE, Array, Context
from nightrig.simulator.model import MAX_GPUS, WHOLE_GPU

_CHOOSINESS = 30.0  # A pod that leaves this much more waste is e times less likely to be sent to a gap.
_RARE = 0.043  # A gap that only this share of the shared pods fit stays empty one time in e.
# `_fill_gaps` does not see that gaps compete for pods. So any open gap is a risk, and a wide one more.
_OPEN_RISK, _WIDE_RISK = 40.0, 60.0
_OWN_CPU = 0.5  # How far a gap's need of CPU is that of the pods that fit it, and not the workload's mean.


def added_to(context: Context, nodes: Array) -> Context:
    pods = context.shapes[context.shapes["gpus"] > 0]
    demand = pods["frequency"] * pods["gpus"] * pods["milli"]
    demand_share = demand / (demand.sum() or 1)
    cpu = (pods["frequency"] * pods["cpu"]).sum()

    outlook = np.zeros(1, OUTLOOK)
    outlook["gpu_per_cpu"] = gpu_per_cpu = demand.sum() / cpu if cpu else 0.0
    outlook["gap_waste"], outlook["gap_need"] = _gaps(pods[pods["milli"] < WHOLE_GPU], gpu_per_cpu)
    scarcity = _scarcity(pods["models"], demand_share, nodes)
    outlook["scarcity"][0, : len(scarcity)] = scarcity
    return context._replace(outlook=outlook, shortages=_shortages(pods, demand_share, context.cpu_levels))


def _gaps(shared: Array, gpu_per_cpu: float) -> tuple[Array, Array]:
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
    """A gap stays as it is if no pod comes for it, and otherwise fares like the smaller gap that the pod leaves."""
    for gap in range(len(waste)):
        fitting = odds = wasted = needed = 0.0
        for index in range(len(sizes)):
            left = gap - sizes[index]
            if left >= 0:
                chance = shares[index] * math.exp(-waste[left] / _CHOOSINESS)
                fitting += shares[index]
                odds += chance
                wasted += chance * waste[left]
                needed += chance * (cpus[index] + need[left])
        unfilled = math.exp(-fitting / _RARE)
        scale = (1 - unfilled) / odds if odds else 0.0
        waste[gap], need[gap] = unfilled * gap + scale * wasted, scale * needed


def _scarcity(accepted: Array, demand_share: Array, nodes: Array) -> Array:
    """For each model, the share of its GPUs that pods tied to some models will need by the time the cluster is full."""
    supply = np.bincount(nodes["model"], nodes["gpus"])
    accepts = accepted[:, None] >> np.arange(len(supply)) & 1
    reach = accepts @ supply
    tied = (reach > 0) & (reach < supply.sum())
    return np.asarray(np.minimum(1, demand_share[tied] * supply.sum() / reach[tied] @ accepts[tied]))


def _shortages(pods: Array, demand_share: Array, cpu_levels: Array) -> Array:
    shortages = np.zeros(len(cpu_levels) + 1, SHORTAGE)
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
