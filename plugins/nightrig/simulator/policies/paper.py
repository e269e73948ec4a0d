"""The score functions of the FGD paper's policies."""

import math

from nightrig.simulator.engine import fragmentation
from nightrig.simulator.engine.jit import inlined
from nightrig.simulator.engine.nodes import emptiest_device, fullest_device
from nightrig.simulator.engine.records import CPU_SCALE, GPU_SCALE, NO_DEVICE, SHARED, Context, NodeState, Request
from nightrig.simulator.model import WHOLE_GPU
from nightrig.simulator.settings import DIM_EXTS, NORMS

_MERGE, _DIVIDE, _EXTEND = (DIM_EXTS.index(name) for name in ("merge", "divide", "extend"))
_BY_NODE, _BY_POD = (NORMS.index(name) for name in ("node", "pod"))
_ROUNDING_MARGIN = 1e-8


def best_fit(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    """Prefer the node with the least left over, counting CPU and GPU equally."""
    cpu_left = (node.cpu_free - pod.cpu) / CPU_SCALE
    gpu_left = (node.gpu_free - pod.demand) / GPU_SCALE
    return int((1 - (cpu_left * 0.5 + gpu_left * 0.5)) * 100), NO_DEVICE


def gpu_clustering(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    """Keep pods with the same kind of GPU request together, on the fullest node."""
    if pod.gpus == 0:
        return 0, NO_DEVICE
    alike = node.hosted[pod.kind]
    if node.gpu_pods == 0:
        base = 25
    elif alike == node.gpu_pods:
        base = 75
    elif alike > 0:
        base = 50
    else:
        base = 0
    return base + 25 * (GPU_SCALE - node.gpu_free) // GPU_SCALE, NO_DEVICE


def gpu_packing(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    """Fill used GPUs first, then idle GPUs of used nodes, then the smallest idle node."""
    if pod.gpus == 0:
        return 0, NO_DEVICE
    if node.idle == node.gpus:
        return 33 - node.gpus, NO_DEVICE
    free = node.devices[fullest_device(node, pod.milli)]
    if free == WHOLE_GPU:
        return 50 - pod.gpus, NO_DEVICE
    return 100 - free // 100, NO_DEVICE


def dot_product(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    """Prefer the smallest dot product of the request and the free CPU and GPU.

    `-dimext` decides what counts as free GPU: the node's total, or each partly used device and the pool of idle ones.
    """
    method = context.dim_ext
    if method == _MERGE:
        return int(100 * _dot_product_score(node, pod, context, node.cpu_free, node.gpu_free, 2)), NO_DEVICE
    if method == _DIVIDE and node.gpu_free == 0:
        return 0, NO_DEVICE
    length = 1 + _slot_count(node) if method == _EXTEND else 2
    least = max(pod.demand, 1) if method == _EXTEND else pod.demand
    best, choice = -math.inf, NO_DEVICE
    for device in range(node.gpus + 1):
        is_pool = device == node.gpus
        gpu = WHOLE_GPU * node.idle if is_pool else node.devices[device]
        if gpu >= least and (is_pool or gpu < WHOLE_GPU):
            cpu = node.cpu_free * gpu / node.gpu_free if method == _DIVIDE else node.cpu_free
            score = _dot_product_score(node, pod, context, cpu, gpu, length)
            if score > best:
                best, choice = score, emptiest_device(node) if is_pool else device
    return (0 if best == -math.inf else int(100 * best)), choice


@inlined
def _dot_product_score(node: NodeState, pod: Request, context: Context, cpu: float, gpu: int, length: int) -> float:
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
def _slot_count(node: NodeState) -> int:
    count = 1 if node.idle else 0
    for device in range(node.gpus):
        count += 0 < node.devices[device] < WHOLE_GPU
    return count


def fgd(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    """Prefer the placement that adds the least fragmentation (fragmentation gradient descent)."""
    if pod.kind != SHARED:
        return _fgd_score(node, pod, context, NO_DEVICE), NO_DEVICE
    best, choice, tried = -1, NO_DEVICE, -1
    for device in range(node.gpus):
        free = node.devices[device]
        if free >= pod.milli and free != tried:  # Equal devices score alike, and the first wins.
            tried = free
            points = _fgd_score(node, pod, context, device)
            if points > best:
                best, choice = points, device
    return best, choice


@inlined
def _fgd_score(node: NodeState, pod: Request, context: Context, device: int) -> int:
    change = fragmentation.placing(pod, device)
    points = _sigmoid_points(node.fragmentation - fragmentation.from_table(node, context, change))
    if _ROUNDING_MARGIN < points - int(points) < 1 - _ROUNDING_MARGIN:
        return int(points)
    # On the edge between two scores the last bit decides, and the paper's results depend on it.
    return int(_sigmoid_points(fragmentation.exact_gain(node, context, change)))


@inlined
def _sigmoid_points(gain: float) -> float:
    return 1 / (1 + math.exp(-(gain / 1000))) * 100
