"""The descheduling policies: which pods to evict, so that they can be placed again."""

import math

import numpy as np

from nightrig.simulator.engine import fragmentation, nodes
from nightrig.simulator.engine.arrivals import Queue
from nightrig.simulator.engine.jit import entry
from nightrig.simulator.engine.records import PLACED, Array


def victims(policy: str, ratio: float, cluster: Array, shapes: Array, queue: Queue) -> Array:
    """Positions in the queue, in the order of eviction, one for a node at most.

    Of equal nodes the lowest rank goes first, and of equal pods the earliest in the queue.
    """
    placed = np.flatnonzero(queue.placements["outcome"] == PLACED)
    ranks = queue.placements["node"][placed]
    pods = queue.workload.requests[queue.placements["request"][placed]]
    without = cluster[ranks]
    _take_off(without, pods, queue.placements["devices"][placed])
    if policy == "cosSim":
        urgency, merit = _by_similarity(cluster[ranks], without, pods)
    else:
        before = fragmentation.measure(cluster, shapes)[1][ranks]
        urgency, merit = before, np.trunc(before - fragmentation.measure(without, shapes)[1])
    order = np.lexsort((placed, -merit, ranks, -urgency))
    order = order[merit[order] > 0]
    first_of_its_node = np.diff(ranks[order], prepend=-1) != 0
    return np.asarray(placed[order[first_of_its_node]][: math.ceil(ratio * len(placed))])


def _by_similarity(hosts: Array, without: Array, pods: Array) -> tuple[Array, Array]:
    """On nodes that are out of CPU but not of GPU, the pod least like what would be free without it."""
    free = np.stack([without["cpu_free"], without["gpu_free"]]).astype(float)
    asked = np.stack([pods["cpu"], pods["demand"]]).astype(float)
    lengths = np.sqrt((free**2).sum(axis=0)) * np.sqrt((asked**2).sum(axis=0))
    cosine = np.divide((free * asked).sum(axis=0), lengths, out=np.ones(len(pods)), where=lengths > 0)
    starved = (hosts["cpu_free"] < 2000) & (hosts["roomiest"] > 500)
    return hosts["gpu_free"], np.where(starved, 1 - cosine, 0)


@entry
def _take_off(hosts: Array, pods: Array, devices: Array) -> None:
    for index in range(len(hosts)):
        nodes.host(hosts[index], pods[index], devices[index], -1)
