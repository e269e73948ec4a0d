"""DotProd: the smallest dot product of the request and the free CPU and GPU.

`-dimext` decides what counts as free GPU: the node's total, or each partly used device and the pool of idle ones.
"""

import math

from nightrig.simulator.engine.jit import inlined
from nightrig.simulator.engine.records import CPU_SCALE, GPU_SCALE, NO_DEVICE, Context, NodeState, Request
from nightrig.simulator.model import WHOLE_GPU
from nightrig.simulator.settings import DIM_EXTS, NORMS

_MERGE, _DIVIDE, _EXTEND = (DIM_EXTS.index(name) for name in ("merge", "divide", "extend"))
_BY_NODE, _BY_POD = (NORMS.index(name) for name in ("node", "pod"))


def score(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    method = context.dim_ext
    if method == _MERGE:
        return int(100 * _merit(node, pod, context, node.cpu_free, node.gpu_free, 2)), NO_DEVICE
    if method == _DIVIDE and node.gpu_free == 0:
        return 0, NO_DEVICE
    length = 1 + _slots(node) if method == _EXTEND else 2
    least = max(pod.demand, 1) if method == _EXTEND else pod.demand
    best, choice = -math.inf, NO_DEVICE
    for device in range(node.gpus + 1):
        is_pool = device == node.gpus
        gpu = WHOLE_GPU * node.idle if is_pool else node.devices[device]
        if gpu >= least and (is_pool or gpu < WHOLE_GPU):
            cpu = node.cpu_free * gpu / node.gpu_free if method == _DIVIDE else node.cpu_free
            merit = _merit(node, pod, context, cpu, gpu, length)
            if merit > best:
                best, choice = merit, _first_idle(node) if is_pool else device
    return (0 if best == -math.inf else int(100 * best)), choice


@inlined
def _merit(node: NodeState, pod: Request, context: Context, cpu: float, gpu: int, length: int) -> float:
    cpu_scale, gpu_scale = CPU_SCALE, GPU_SCALE
    if context.norm == _BY_NODE:
        cpu_scale, gpu_scale = node.cpu, WHOLE_GPU * node.gpus
    elif context.norm == _BY_POD:
        cpu_scale, gpu_scale = pod.cpu, pod.demand
    cpu_term = (cpu / cpu_scale) * (pod.cpu / cpu_scale) if cpu_scale else 0.0
    gpu_term = (gpu / gpu_scale) * (pod.demand / gpu_scale) if gpu_scale else 0.0
    product = (cpu_term + gpu_term) / length
    return 1 - (math.tanh(product / 10) if context.norm == _BY_POD else product)


@inlined
def _slots(node: NodeState) -> int:
    count = 1 if node.idle else 0
    for device in range(node.gpus):
        count += 0 < node.devices[device] < WHOLE_GPU
    return count


@inlined
def _first_idle(node: NodeState) -> int:
    for device in range(node.gpus):
        if node.devices[device] == WHOLE_GPU:
            return device
    return NO_DEVICE
