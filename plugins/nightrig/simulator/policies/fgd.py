"""FGD, fragmentation gradient descent: the placement that adds the least fragmentation."""

import math

from nightrig.simulator.engine import fragmentation
from nightrig.simulator.engine.jit import inlined
from nightrig.simulator.engine.records import NO_DEVICE, SHARED, Context, NodeState, Request

_ROUNDING_MARGIN = 1e-8


def score(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    if pod.kind != SHARED:
        return _trial(node, pod, context, NO_DEVICE), NO_DEVICE
    best, choice, tried = -1, NO_DEVICE, -1
    for device in range(node.gpus):
        free = node.devices[device]
        if free >= pod.milli and free != tried:  # Equal devices score alike, and the first wins.
            tried = free
            points = _trial(node, pod, context, device)
            if points > best:
                best, choice = points, device
    return best, choice


@inlined
def _trial(node: NodeState, pod: Request, context: Context, device: int) -> int:
    change = fragmentation.placing(pod, device)
    points = _points(node.fragmentation - fragmentation.quick(node, context, change))
    if _ROUNDING_MARGIN < points - int(points) < 1 - _ROUNDING_MARGIN:
        return int(points)
    # On the edge between two scores the last bit decides, and the paper's results depend on it.
    return int(_points(fragmentation.exact_gain(node, context, change)))


@inlined
def _points(gain: float) -> float:
    return 1 / (1 + math.exp(-(gain / 1000))) * 100
