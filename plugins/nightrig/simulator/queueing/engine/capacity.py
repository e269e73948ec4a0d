"""What is free on the nodes, indexed so that the question whether a gang fits reads few of them.

A job's pods are all alike, so the number that a node can take does not depend on where the others go. A gang
therefore fits, under any policy, exactly if those numbers add up to its size.
"""

from typing import NamedTuple

import numpy as np

from nightrig.simulator.engine.jit import entry, linked
from nightrig.simulator.engine.records import Array, NodeState
from nightrig.simulator.model import MAX_GPUS, MIB, WHOLE_GPU
from nightrig.simulator.queueing.engine.backlog import total
from nightrig.simulator.queueing.engine.records import CPU, GPU, MEMORY, PODS, RESOURCES, SIZE

_QUESTION = np.dtype([("size", *SIZE), ("models", "i8"), ("fits", "?")], align=True)


class Capacity(NamedTuple):
    nodes: Array
    by_idle: Array  # The nodes' ranks, most idle GPUs first.
    positions: Array  # By rank: its place in `by_idle`.
    at_least: Array  # By count: how many nodes have that many idle GPUs, or more.
    free: Array  # By GPU model and resource.


def new(nodes: Array) -> Capacity:
    by_idle = np.argsort(-nodes["idle"], kind="stable")
    at_least = np.bincount(nodes["idle"], minlength=MAX_GPUS + 2)[::-1].cumsum()[::-1].copy()
    free = np.zeros((nodes["model"].max() + 1, RESOURCES), np.int64)
    amounts = [nodes["gpu_free"], nodes["cpu_free"], nodes["memory_free"] // MIB, nodes["pods_free"]]
    np.add.at(free, nodes["model"], np.column_stack(amounts))
    return Capacity(nodes, by_idle, np.argsort(by_idle), at_least, free)


def fit_each(capacity: Capacity, sizes: Array, models: Array) -> Array:
    """Return for each size whether it fits on the nodes of its models."""
    questions = np.zeros(len(sizes), _QUESTION)
    questions["size"], questions["models"] = sizes, models
    _fit_each(capacity, questions)
    return questions["fits"]


@entry
def _fit_each(capacity: Capacity, questions: Array) -> None:
    for index in range(len(questions)):
        questions[index].fits = fits(capacity, questions[index].size, questions[index].models)


@linked
def fits(capacity: Capacity, size: Array, models: int) -> bool:
    if not enough_in_total(capacity.free, size, models):
        return False
    missing = size[PODS]
    for position in range(capacity.at_least[size[GPU] // WHOLE_GPU]):
        node = capacity.nodes[capacity.by_idle[position]]
        if takes_one(node, size, models):
            missing -= 1 if missing == 1 else _room_for(node, size)
            if missing <= 0:
                return True
    return False


@linked
def enough_in_total(free: Array, size: Array, models: int) -> bool:
    """Return whether the nodes of these models would hold the size if they were one node with one large GPU."""
    for resource in range(RESOURCES):
        missing = total(size, resource)
        for model in range(len(free)):
            missing -= free[model, resource] * (models >> model & 1)
        if missing > 0:
            return False
    return True


@linked
def takes_one(node: NodeState, size: Array, models: int) -> bool:
    return bool(
        (size[GPU] <= max(node.idle * WHOLE_GPU, node.max_free))
        & (size[CPU] <= node.cpu_free)
        & (size[MEMORY] * MIB <= node.memory_free)
        & (node.pods_free > 0)
        & (models >> node.model & 1)
    )


@linked
def _room_for(node: NodeState, size: Array) -> int:
    """Return how many pods of this size the node can take."""
    count = node.pods_free
    if size[CPU]:
        count = min(count, node.cpu_free // size[CPU])
    if size[MEMORY]:
        count = min(count, node.memory_free // (size[MEMORY] * MIB))
    if size[GPU] >= WHOLE_GPU:
        count = min(count, node.idle * WHOLE_GPU // size[GPU])
    elif size[GPU]:
        shares = 0
        for device in range(node.gpus):
            shares += node.devices[device] // size[GPU]
        count = min(count, shares)
    return int(count)


@linked
def update(capacity: Capacity, rank: int, size: Array, sign: int, idle_before: int) -> None:
    """Take note that a pod was put on this node (`sign` 1), or taken off it (-1)."""
    node, by_idle, positions = capacity.nodes[rank], capacity.by_idle, capacity.positions
    for resource in range(RESOURCES):
        capacity.free[node.model, resource] -= sign * (1 if resource == PODS else size[resource])
    while idle_before != node.idle:  # Swap it to the edge of its stretch of `by_idle`, and move that edge past it.
        boundary = idle_before + (sign < 0)
        edge = capacity.at_least[boundary] - (sign > 0)
        other = by_idle[edge]
        by_idle[edge], by_idle[positions[rank]] = rank, other
        positions[other], positions[rank] = positions[rank], edge
        capacity.at_least[boundary] -= sign
        idle_before -= sign
