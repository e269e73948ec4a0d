"""The two scorings of kube-scheduler's NodeResourcesFit plugin, with the integer arithmetic of Kubernetes 1.34."""

from nightrig.simulator.engine.jit import inlined
from nightrig.simulator.engine.records import NO_DEVICE, Context, NodeState, Request
from nightrig.simulator.model import WHOLE_GPU
from nightrig.simulator.policies.kube_scheduler import RESOURCE_WEIGHTS

_LEAST_WEIGHTS, _MOST_WEIGHTS = RESOURCE_WEIGHTS["LeastAllocated"], RESOURCE_WEIGHTS["MostAllocated"]


def least_allocated(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    """Prefer the node with the largest share free after the pod is placed."""
    return _weighted_percent(node, pod, _LEAST_WEIGHTS, True), NO_DEVICE


def most_allocated(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
    """Prefer the node with the largest share requested after the pod is placed."""
    return _weighted_percent(node, pod, _MOST_WEIGHTS, False), NO_DEVICE


@inlined
def _weighted_percent(node: NodeState, pod: Request, weights: tuple[int, int, int], of_free: bool) -> int:
    """Return the mean percentage that is free or requested, over the resources that the node has."""
    gpu = WHOLE_GPU * node.gpus * (pod.gpus > 0)  # An extended resource counts only for pods that ask for it.
    total = (
        weights[0] * _percent(node.nonzero_cpu + pod.nonzero_cpu, node.cpu, of_free)
        + weights[1] * _percent(node.nonzero_memory + pod.nonzero_memory, node.memory, of_free)
        + weights[2] * _percent(gpu - node.gpu_free + pod.demand, gpu, of_free)
    )
    weight_sum = weights[0] * (node.cpu > 0) + weights[1] * (node.memory > 0) + weights[2] * (gpu > 0)
    return int(total // max(weight_sum, 1))


@inlined
def _percent(requested: int, capacity: int, of_free: bool) -> int:
    if capacity == 0:
        return 0
    used = min(requested, capacity)  # The defaults for missing requests can exceed the node.
    return 100 * (capacity - used if of_free else used) // capacity
