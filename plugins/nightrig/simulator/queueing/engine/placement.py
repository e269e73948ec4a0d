"""Start admitted jobs on nodes: by priority, then by the time of admission, passing over those that do not fit.

Between events, no job in the backlog fits. So only two kinds can start: jobs that were just admitted, and those of
which a pod fits on a node that was just freed.
"""

from typing import NamedTuple

from nightrig.simulator.engine import nodes, scheduler
from nightrig.simulator.engine.jit import linked
from nightrig.simulator.engine.records import Array, Record
from nightrig.simulator.engine.scheduler import LoopState
from nightrig.simulator.queueing.engine import backlog, capacity, heap
from nightrig.simulator.queueing.engine.capacity import Capacity
from nightrig.simulator.queueing.engine.heap import Heap
from nightrig.simulator.queueing.engine.records import LAST, NONE, PODS, Backlog


class Placement(NamedTuple):
    jobs: Array
    pods: Array  # Records of PLACEMENT. Each job's start at its `first_pod`.
    capacity: Capacity
    backlog: Backlog
    admitted: Heap  # Jobs admitted at this instant, by key.
    freed: Heap  # Nodes freed at this instant.
    running: Heap  # Jobs, by their end.


@linked
def next_to_start(state: Placement) -> int:
    """Return the first job that fits, or NONE. Newly admitted jobs before it join the backlog."""
    tree, admitted, freed = state.backlog.tree, state.admitted.entries, state.freed.entries
    leaf = _first_fitting(tree, state.capacity, freed) if freed[0].item else NONE
    while admitted[0].item and (leaf == NONE or admitted[1].key < tree[leaf].key):
        number, key = admitted[1].item, admitted[1].key
        heap.remove(state.admitted, number)
        job = state.jobs[number]
        own = tree[job.node_class]
        if own.key > key and capacity.fits(state.capacity, own.least, own.any_of):
            return int(number)
        backlog.add(state.backlog, job.node_class, number, key)
        job.fragmented -= _clock(tree, job.node_class)
    if leaf == NONE:
        while freed[0].item:
            heap.remove(state.freed, freed[1].item)
        return NONE
    number = tree[leaf].first
    leave_backlog(state.backlog, state.jobs[number], number)
    return int(number)


@linked
def leave_backlog(waiting: Backlog, job: Record, number: int) -> None:
    backlog.remove(waiting, job.node_class, number)
    job.fragmented += _clock(waiting.tree, job.node_class)


@linked
def move_pods(state: Placement, cluster: LoopState, job: Record, sign: int) -> None:
    """Put a job's pods where the policy wants them (`sign` 1), or take them off their nodes (-1)."""
    job.running = sign > 0
    request = state.backlog.tree[job.node_class].request
    for index in range(job.first_pod, job.first_pod + job.size[PODS]):
        pod = state.pods[index]
        if sign > 0:
            pod.request = request
            scheduler.schedule(cluster, cluster.requests[request], pod)
        else:
            heap.push(state.freed, pod.node, pod.node)
        idle_before = cluster.nodes[pod.node].idle
        nodes.add_pod(cluster.nodes[pod.node], cluster.requests[request], pod.devices, sign)
        scheduler.refresh(cluster, pod.node)
        capacity.update(state.capacity, pod.node, job.size, sign, idle_before)


@linked
def count_fragmentation(tree: Array, free: Array, elapsed: int) -> None:
    """Add the time to all waiting jobs for which enough is free in total.

    It goes on the `clock` of the highest branches that hold only such jobs. A job's share is what the clocks from its
    leaf to the root gain while it waits.
    """
    index = 0 if tree[0].key < LAST else NONE
    while index != NONE:
        branch = tree[index]
        descend = capacity.enough_in_total(free, branch.least, branch.any_of)
        if descend and capacity.enough_in_total(free, branch.most, branch.all_of):
            branch.clock += elapsed
            descend = False
        index = backlog.following(tree, index, descend)


@linked
def _clock(tree: Array, index: int) -> int:
    time = 0
    while index != NONE:
        time, index = time + tree[index].clock, tree[index].parent
    return time


@linked
def _first_fitting(tree: Array, room: Capacity, freed: Array) -> int:
    """Return the class with the lowest key among those that fit now, or NONE."""
    index, best, lowest = 0, NONE, LAST
    while index != NONE:
        branch, promising, position = tree[index], False, freed[0].item
        while position and branch.key < lowest and not promising:
            promising = capacity.takes_one(room.nodes[freed[position].item], branch.least, branch.any_of)
            position -= 1
        if promising and branch.least[PODS] > 1:
            promising = capacity.fits(room, branch.least, branch.any_of)
        if promising and branch.child == NONE:
            best, lowest = index, branch.key
        index = backlog.following(tree, index, promising)
    return best
