"""Waiting jobs, kept so that the first one that fits is found without reading the others.

Equal jobs form a class, which is a list in the order of their keys. The classes are the leaves of a binary tree in
which similar sizes are close. Each branch knows the lowest key and the bounds of the sizes that wait under it, so a
search skips a branch whose smallest size does not fit, or whose jobs all come after the best so far.
"""

import numpy as np

from nightrig.simulator.engine.jit import linked
from nightrig.simulator.engine.records import Array
from nightrig.simulator.queueing.engine.records import BRANCH, LAST, LINK, NONE, PODS, RESOURCES, Backlog


def new(jobs: int, trees: int, roots: Array, groups: Array, sizes: Array, accepted: Array) -> tuple[Backlog, Array]:
    """Return an empty backlog, and each class's leaf.

    `roots` and `groups` number each class's tree and its group, and both ascend. Branches split between groups
    before they split within one. Tree `n` has its root at index `n`.
    """
    tree = np.zeros(2 * (len(roots) + trees), BRANCH)
    tree["key"] = LAST
    for field in ("parent", "child", "first", "last"):
        tree[field] = NONE
    leaves, group_starts = np.zeros(len(roots), np.int64), np.flatnonzero(np.diff(groups, prepend=-1))
    branches = np.unique(roots)
    low, high, used = np.searchsorted(roots, branches), np.searchsorted(roots, branches, "right"), trees + trees % 2
    while len(branches):
        single = high - low == 1
        leaves[low[single]] = branches[single]
        branches, low, high = branches[~single], low[~single], high[~single]
        first, last = groups[low], groups[high - 1]
        middle = np.where(first == last, (low + high) // 2, group_starts[(first + last + 1) // 2])
        children = used + np.arange(2 * len(branches))
        tree["child"][branches], tree["parent"][children] = children[::2], branches.repeat(2)
        branches, used = children, used + len(children)
        low, high = np.column_stack([low, middle]).ravel(), np.column_stack([middle, high]).ravel()
    tree["least"][leaves] = tree["most"][leaves] = sizes
    tree["any_of"][leaves] = tree["all_of"][leaves] = accepted
    return Backlog(tree, np.zeros(jobs, LINK)), leaves


@linked
def total(size: Array, resource: int) -> int:
    """Return how much of a resource all pods of a size take together."""
    return int(size[PODS] * (1 if resource == PODS else size[resource]))


@linked
def add(backlog: Backlog, leaf: int, job: int, key: int) -> None:
    links = backlog.links
    links[job].key = key
    before, after = backlog.tree[leaf].last, NONE
    if before != NONE and links[before].key > key:  # A preempted job goes back to its place, which is near the front.
        before, after = NONE, backlog.tree[leaf].first
        while links[after].key < key:
            before, after = after, links[after].after
    _link(backlog, leaf, job, after)
    _link(backlog, leaf, before, job)


@linked
def remove(backlog: Backlog, leaf: int, job: int) -> None:
    _link(backlog, leaf, backlog.links[job].before, backlog.links[job].after)


@linked
def following(tree: Array, index: int, descend: bool) -> int:
    """Return the next branch of a walk that takes the child with the lower key first, or NONE at its end."""
    child = tree[index].child
    if descend and child != NONE:
        return int(child + (tree[child + 1].key < tree[child].key))
    while tree[index].parent != NONE:
        if tree[index].key < tree[index ^ 1].key < LAST:
            return index ^ 1
        index = tree[index].parent
    return NONE


@linked
def first_job(tree: Array, index: int) -> int:
    """Return the job with the lowest key under a branch, or NONE."""
    while tree[index].child != NONE:
        child = tree[index].child
        index = child + (tree[child + 1].key < tree[child].key)
    return int(tree[index].first)


@linked
def _link(backlog: Backlog, leaf: int, before: int, after: int) -> None:
    tree, links = backlog
    if after == NONE:
        tree[leaf].last = before
    else:
        links[after].before = before
    if before != NONE:
        links[before].after = after
        return
    tree[leaf].first, tree[leaf].key = after, LAST if after == NONE else links[after].key
    while tree[leaf].parent != NONE:
        one, other, parent = tree[leaf], tree[leaf ^ 1], tree[tree[leaf].parent]
        leaf = one.parent
        one = other if one.key == LAST else one
        other = one if other.key == LAST else other
        parent.key = min(one.key, other.key)
        parent.any_of, parent.all_of = one.any_of | other.any_of, one.all_of & other.all_of
        for resource in range(RESOURCES):
            parent.least[resource] = min(one.least[resource], other.least[resource])
            parent.most[resource] = max(one.most[resource], other.most[resource])
