"""What a user's function is shown of one trial placement. This runs compiled, and in Python to explain a failure."""

from typing import NamedTuple

from nightrig.simulator.engine import fragmentation
from nightrig.simulator.engine.jit import inlined
from nightrig.simulator.engine.records import NO_DEVICE, SHAPE, Array, Context, NodeState, Request
from nightrig.simulator.model import MAX_GPUS, MIB, WHOLE_GPU

SCRATCH = 2 * MAX_GPUS


class NodeView(NamedTuple):
    cpu: int
    cpu_free: int
    memory_free: float
    gpus: int
    gpu_free: int
    idle: int
    devices: Array
    model: int
    fragmentation: float


class PodView(NamedTuple):
    cpu: int
    memory: float
    gpus: int
    milli: int
    models: int


# By Numba's name for each type: ours, and its fields.
FIELDS = {
    "NodeView": ("a node", NodeView._fields),
    "PodView": ("the pod", PodView._fields),
    "Record": ("a typical pod", SHAPE.names or ()),
}


@inlined
def arguments(
    node: NodeState, pod: Request, device: int, context: Context, scratch: Array
) -> tuple[NodeView, NodeView, PodView, Array]:
    """`before`, `after`, `pod` and `typical`. The devices are copies in `scratch`, so the engine's are safe."""
    cpu, gpus, model = int(node.cpu), int(node.gpus), 1 << int(node.model)
    cpu_free, gpu_free, idle = int(node.cpu_free), int(node.gpu_free), int(node.idle)
    now, then = scratch[:gpus], scratch[gpus : 2 * gpus]
    wanted, idle_then = pod.gpus, 0
    for index in range(gpus):
        now[index] = then[index] = node.devices[index]
        if index == device or (device == NO_DEVICE and wanted > 0 and now[index] == WHOLE_GPU):
            then[index] -= pod.milli
            wanted -= 1
        idle_then += 1 if then[index] == WHOLE_GPU else 0
    memory_free, memory = float(node.memory_free / MIB), float(pod.memory / MIB)
    fragmented = fragmentation.quick(node, context, fragmentation.placing(pod, device))
    cpu_then, gpu_then = int(cpu_free - pod.cpu_taken), int(gpu_free - pod.demand)
    return (
        NodeView(cpu, cpu_free, memory_free, gpus, gpu_free, idle, now, model, float(node.fragmentation)),
        NodeView(cpu, cpu_then, memory_free - memory, gpus, gpu_then, idle_then, then, model, fragmented),
        PodView(int(pod.cpu_taken), memory, int(pod.gpus), int(pod.milli), int(pod.models)),
        context.shapes,
    )
