"""One node: whether a pod fits, which devices it gets, and the bookkeeping."""

from nightrig.simulator.engine import records, rng
from nightrig.simulator.engine.jit import helper, inlined
from nightrig.simulator.engine.records import NO_DEVICE, Array, NodeState, Request
from nightrig.simulator.model import WHOLE_GPU


@inlined
def filter_outcome(node: NodeState, pod: Request, selected: Array) -> int:
    """Return PLACED if the pod fits, or else the first filter that rejects it."""
    if pod.selector and not selected[pod.selector, node.index]:
        return records.NO_SELECTED_NODE
    if not pod.models >> node.model & 1:
        return records.NO_MODEL
    if node.max_free < pod.milli or node.idle < pod.kind or (pod.forced and not _has_forced_devices(node, pod)):
        return records.NO_GPU
    if node.cpu_free < pod.cpu_taken:
        return records.NO_CPU
    if node.memory_free < pod.memory:
        return records.NO_MEMORY
    return records.PLACED if node.pods_free > 0 else records.NO_POD_SLOT


@helper
def _has_forced_devices(node: NodeState, pod: Request) -> bool:
    found = 0
    for device in range(node.gpus):
        found += pod.forced >> device & 1 and node.devices[device] >= pod.milli
    return bool(found == pod.gpus)


@inlined
def fullest_device(node: NodeState, milli: int) -> int:
    """Return the device with the least free that still has `milli`."""
    choice, least = NO_DEVICE, WHOLE_GPU + 1
    for device in range(node.gpus):
        if milli <= node.devices[device] < least:
            choice, least = device, node.devices[device]
    return choice


@helper
def emptiest_device(node: NodeState) -> int:
    for device in range(node.gpus):
        if node.devices[device] == node.max_free:
            return device
    return NO_DEVICE


@helper
def random_device(node: NodeState, milli: int, stream: Array) -> int:
    choice, seen = NO_DEVICE, 0
    for device in range(node.gpus):
        if node.devices[device] >= milli:
            seen += 1
            if rng.below(stream, seen) == 0:
                choice = device
    return choice


@helper
def first_idle_devices(node: NodeState, count: int) -> int:
    """Return a bit for each of the first `count` idle devices."""
    mask = 0
    for device in range(node.gpus):
        if count and node.devices[device] == WHOLE_GPU:
            mask |= 1 << device
            count -= 1
    return mask


@helper
def add_pod(node: NodeState, pod: Request, devices: int, count: int) -> None:
    """Put the pod on these devices (`count` 1), or take it off them (-1)."""
    node.cpu_free -= count * pod.cpu_taken
    node.memory_free -= count * pod.memory
    node.pods_free -= count
    node.nonzero_cpu += count * pod.nonzero_cpu
    node.nonzero_memory += count * pod.nonzero_memory
    if pod.gpus == 0:
        return
    node.gpu_free -= count * pod.demand
    node.gpu_pods += count
    node.hosted[pod.kind] += count
    node.idle = node.max_free = 0
    for device in range(node.gpus):
        node.devices[device] -= count * pod.milli * (devices >> device & 1)
        node.idle += node.devices[device] == WHOLE_GPU
        node.max_free = max(node.max_free, node.devices[device])
