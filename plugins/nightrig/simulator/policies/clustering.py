"""GpuClustering: keep pods with the same kind of GPU request together, on the fullest node."""

from nightrig.simulator.engine.records import GPU_SCALE, NO_DEVICE, Context, NodeState, Request


def score(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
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
