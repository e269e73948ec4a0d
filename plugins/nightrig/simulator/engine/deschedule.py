"""The descheduling policies: which pods to evict, so that they can be placed again."""

import heapq
import math
from collections import defaultdict

import numpy as np

from nightrig.simulator.engine import fragmentation, nodes
from nightrig.simulator.engine.arrivals import Queue
from nightrig.simulator.engine.jit import entry
from nightrig.simulator.engine.records import PLACED, Array, NodeState


def choose_victims(policy: str, ratio: float, cluster: Array, shapes: Array, queue: Queue) -> Array:
    """Return the pods to evict, as positions in the queue, in the order of eviction.

    Of equal nodes the lowest rank goes first, and of equal pods the earliest in the queue.
    """
    placed = np.flatnonzero(queue.placements["outcome"] == PLACED).tolist()
    hosted = defaultdict(list)
    for position, rank in zip(placed, queue.placements["node"][placed].tolist(), strict=True):
        hosted[rank].append(position)
    cluster = cluster.copy()
    priority = cluster["gpu_free"] if policy == "cosSim" else fragmentation.measure(cluster, shapes)[1]
    waiting = sorted((-float(priority[rank]), rank) for rank in hosted)
    chosen: list[int] = []
    while waiting and len(chosen) < math.ceil(ratio * len(placed)):
        rank = heapq.heappop(waiting)[1]
        placements = queue.placements[hosted[rank]]
        pods, without = queue.workload.requests[placements["request"]], cluster[placements["node"]]
        _remove_pods(without, pods, placements["devices"].copy())
        left = fragmentation.measure(without, shapes)[1]
        gain = _dissimilarity(cluster[rank], without, pods) if policy == "cosSim" else np.trunc(priority[rank] - left)
        best = int(gain.argmax())
        if gain[best] > 0:
            chosen.append(hosted[rank].pop(best))
            if policy == "fragRepeated" and hosted[rank]:
                cluster[rank], priority[rank] = without[best], left[best]
                heapq.heappush(waiting, (-float(left[best]), rank))
    return np.array(chosen, np.int64)


def _dissimilarity(node: NodeState, without: Array, pods: Array) -> Array:
    """Return each pod's cosine distance from what would be free without it; 0 unless the node has GPU and no CPU."""
    free = np.stack([without["cpu_free"], without["gpu_free"]]).astype(float)
    asked = np.stack([pods["cpu"], pods["demand"]]).astype(float)
    lengths = np.sqrt((free**2).sum(axis=0)) * np.sqrt((asked**2).sum(axis=0))
    cosine = np.divide((free * asked).sum(axis=0), lengths, out=np.ones(len(pods)), where=lengths > 0)
    return np.where(node["cpu_free"] < 2000 and node["max_free"] > 500, 1 - cosine, 0)


@entry
def _remove_pods(hosts: Array, pods: Array, devices: Array) -> None:
    for index in range(len(hosts)):
        nodes.add_pod(hosts[index], pods[index], devices[index], -1)
