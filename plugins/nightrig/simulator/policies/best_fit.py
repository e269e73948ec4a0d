"""BestFit: the node with the least left over, counting CPU and GPU equally."""

from nightrig.simulator.engine.records import CPU_SCALE, GPU_SCALE, NO_DEVICE, Context, NodeState, Request


def score(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    cpu_left = (node.cpu_free - pod.cpu) / CPU_SCALE
    gpu_left = (node.gpu_free - pod.demand) / GPU_SCALE
    return int((1 - (cpu_left * 0.5 + gpu_left * 0.5)) * 100), NO_DEVICE
