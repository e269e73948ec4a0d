"""LeastWaste: the placement that least raises the GPU that is expected to stay unallocated for good.

`engine.outlook` has what follows from the typical pods. The constants here weigh its parts; amounts are milli-GPU.
"""

import math

from nightrig.simulator.engine.fragmentation import cpu_level
from nightrig.simulator.engine.jit import inlined
from nightrig.simulator.engine.records import NO_DEVICE, SHARED, Context, NodeState, Record, Request
from nightrig.simulator.model import WHOLE_GPU

_STRANDED, _STARVED, _BROKEN, _SCARCE = 0.43, 0.56, 0.17, 0.43
_CPU_YIELD = 0.77  # Not all of a node's free CPU will be put to use,
_CPU_RESERVE = 116.0  # some is always left over,
_CPU_DOUBT = 374.0  # and pods ask for more or less than the mean.
_LITTLE_NEED = 200.0  # Below this a node has less and less to strand.
_UNTOUCHED = 14.0  # For each further GPU of an empty node with more than two.
_FULLER_GPU, _FULLER_CPU = 0.00215, 0.0088
_POINT = 10.5  # Coarse on purpose: ties go to the same few nodes, which leaves the others whole.


def score(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    outlook = context.outlook[0]
    need = 0.0
    for device in range(node.gpus):
        need += outlook.gap_need[node.devices[device]]
    shortage = context.shortages[cpu_level(context.cpu_levels, node.cpu_free)]
    before = _node_waste(outlook, shortage, node.cpu_free, need, node.idle) - _reluctance(outlook, node, pod)
    cpu_left = node.cpu_free - pod.cpu
    shortage = context.shortages[cpu_level(context.cpu_levels, cpu_left)]
    if pod.kind != SHARED:
        after = _node_waste(outlook, shortage, cpu_left, need - pod.demand, node.idle - pod.gpus)
        return _points(before - after), NO_DEVICE
    least, choice, tried = math.inf, NO_DEVICE, -1
    for device in range(node.gpus):
        free = node.devices[device]
        if free >= pod.milli and free != tried:
            tried, left = free, free - pod.milli
            need_left = need - outlook.gap_need[free] + outlook.gap_need[left]
            after = _node_waste(outlook, shortage, cpu_left, need_left, node.idle - (free == WHOLE_GPU))
            after += outlook.gap_waste[left] - outlook.gap_waste[free]
            if after < least:
                least, choice = after, device
    return _points(before - least), choice


@inlined
def _node_waste(outlook: Record, shortage: Record, cpu_free: int, need: float, idle: int) -> float:
    """GPU that the free CPU will not stretch to, and idle GPUs that multi-GPU pods cannot use."""
    short = need + _CPU_RESERVE - _CPU_YIELD * cpu_free * outlook.gpu_per_cpu
    stranded = (short + math.sqrt(short * short + _CPU_DOUBT**2)) / 2  # A smooth max(0, short).
    stranded *= min(1.0, need / _LITTLE_NEED) * (outlook.gpu_per_cpu > 0)
    starved = shortage.starved * min(need, WHOLE_GPU)
    return float(_STRANDED * stranded + _STARVED * starved + _BROKEN * shortage.broken[idle])


@inlined
def _reluctance(outlook: Record, node: NodeState, pod: Request) -> float:
    """Spare scarce models, keep empty nodes for pods too large to be typical, and lean towards fuller nodes."""
    cost = _SCARCE * outlook.scarcity[node.model] * pod.demand
    if node.idle == node.gpus and node.gpus > 2:
        cost += _UNTOUCHED * (node.gpus - 1)
    if pod.gpus:
        return float(cost + _FULLER_GPU * node.gpu_free)
    return float(cost + _FULLER_CPU * node.cpu_free * outlook.gpu_per_cpu)


@inlined
def _points(gain: float) -> int:
    return 50 + math.floor(gain / _POINT + 0.5)
