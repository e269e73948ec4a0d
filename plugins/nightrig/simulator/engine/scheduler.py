"""A cluster during a run."""

from typing import NamedTuple

import numpy as np

from nightrig.simulator.engine import board, census, loop, records, rng, typical
from nightrig.simulator.engine.arrivals import Queue
from nightrig.simulator.engine.encoding import Cluster
from nightrig.simulator.engine.records import NO_NODE, Array, Context
from nightrig.simulator.engine.scoring import Scoring


class Batch(NamedTuple):
    """Events that were played, the placements that they left, and a sample of the cluster after each."""

    queue: Queue
    events: Array
    placements: Array
    samples: Array


class Scheduler:
    def __init__(self, cluster: Cluster, context: Context, rules: Scoring, stream: Array) -> None:
        self.context = context
        self._cluster = cluster
        self._rules = rules
        self._stream = stream
        self._rank_of = np.zeros(len(cluster.nodes), np.int64)
        rng.fill_with_permutation(stream, self._rank_of)
        self.nodes = cluster.states.take(np.argsort(self._rank_of))

    def play(self, queue: Queue, events: Array, *, any_device: bool = False) -> Batch:
        """Create and delete pods of the queue. With `any_device`, forced devices are ignored."""
        requests = queue.workload.requests
        if any_device:
            requests = requests.copy()
            requests["forced"] = 0
        uses = np.bincount(queue.placements["request"][events[events >= 0]], minlength=len(requests))
        uses[requests["only_node"] != NO_NODE] = 0
        world = loop.World(
            nodes=self.nodes,
            rank_of=self._rank_of,
            requests=requests,
            selected=queue.workload.selected,
            out_of_reach=typical.out_of_reach(self.context.shapes, len(self._cluster.models)),
            context=self.context,
            rules=self._rules,
            stream=self._stream,
            board=board.empty(len(self.nodes), uses, self._rules),
            census=census.empty(len(self.nodes), len(requests), self._rules),
        )
        samples = np.zeros(len(events) + 1, records.SAMPLE)
        loop.play(world, events, queue.placements, samples)
        return Batch(queue, events, queue.placements.copy(), samples[1:])
