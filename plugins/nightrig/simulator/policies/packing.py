"""GpuPacking: fill used GPUs first, then idle GPUs of used nodes, then the smallest idle node."""

from nightrig.simulator.engine.nodes import tightest_device
from nightrig.simulator.engine.records import NO_DEVICE, Context, NodeState, Request
from nightrig.simulator.model import WHOLE_GPU


def score(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    if pod.gpus == 0:
        return 0, NO_DEVICE
    if node.idle == node.gpus:
        return 33 - node.gpus, NO_DEVICE
    free = node.devices[tightest_device(node, pod.milli)]
    if free == WHOLE_GPU:
        return 50 - pod.gpus, NO_DEVICE
    return 100 - free // 100, NO_DEVICE
