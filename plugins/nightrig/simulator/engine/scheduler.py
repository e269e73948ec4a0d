"""The scheduler, and its compiled loop that creates and deletes pods one event at a time."""

from typing import NamedTuple

import numpy as np

from nightrig.simulator.engine import fragmentation, nodes, records, rng, scoreboard, scoring
from nightrig.simulator.engine.arrivals import Queue
from nightrig.simulator.engine.encoding import Cluster
from nightrig.simulator.engine.jit import entry, inlined
from nightrig.simulator.engine.records import NO_NODE, PLACED, SHARED, Array, Context, NodeState, Record, Request
from nightrig.simulator.engine.scoreboard import FitCounts, Scoreboard
from nightrig.simulator.engine.scoring import Scoring


class Batch(NamedTuple):
    """Events that were run, the placements that they left, and a sample of the cluster after each."""

    queue: Queue
    events: Array
    placements: Array
    samples: Array
    nodes_before: Array
    requests: Array


class Scheduler:
    """The state of the nodes during a run."""

    def __init__(self, cluster: Cluster, context: Context, rules: Scoring, stream: Array) -> None:
        self.context = context
        self._cluster = cluster
        self._rules = rules
        self._stream = stream
        self._rank_of = np.zeros(len(cluster.nodes), np.int64)
        rng.fill_with_permutation(stream, self._rank_of)
        self.nodes = cluster.states.take(np.argsort(self._rank_of))

    def run_events(self, queue: Queue, events: Array, *, any_device: bool = False) -> Batch:
        """Create and delete pods of the queue. With `any_device`, forced devices are ignored."""
        requests = queue.workload.requests
        if any_device:
            requests = requests.copy()
            requests["forced"] = 0
        uses = np.bincount(queue.placements["request"][events[events >= 0]], minlength=len(requests))
        uses[requests["only_node"] != NO_NODE] = 0
        state = self.loop_state(requests, queue.workload.selected, uses)
        samples = np.zeros(len(events) + 1, records.SAMPLE)
        before = self.nodes.take(np.arange(len(self.nodes)))  # Faster than `copy`, which goes field by field.
        _event_loop(state, events, queue.placements, samples)
        return Batch(queue, events, queue.placements.copy(), samples[1:], before, requests)

    def loop_state(self, requests: Array, selected: Array, uses: Array) -> "LoopState":
        """Return what `schedule` works on, for requests that will each come up `uses[request]` times."""
        return LoopState(
            nodes=self.nodes,
            rank_of=self._rank_of,
            requests=requests,
            selected=selected,
            unusable=fragmentation.unusable_by_model(self.context.shapes, len(self._cluster.models)),
            context=self.context,
            rules=self._rules,
            stream=self._stream,
            board=scoreboard.new_scoreboard(len(self.nodes), uses, self._rules),
            fit_counts=scoreboard.new_fit_counts(len(self.nodes), len(requests), self._rules),
        )


class LoopState(NamedTuple):
    nodes: Array  # In the order of their ranks.
    rank_of: Array  # By the node's index.
    requests: Array
    selected: Array  # By selector and node index.
    unusable: Array  # By model: the frequency of the shapes that never use its GPUs.
    context: Context
    rules: Scoring
    stream: Array
    board: Scoreboard
    fit_counts: FitCounts


@entry
def _event_loop(state: LoopState, events: Array, placements: Array, samples: Array) -> None:
    """Create the pod `placements[i]` for an event `i`, and delete it for `~i`. `samples[0]` is the state before."""
    for rank in range(len(state.nodes)):
        refresh(state, rank)
        _add_to_sample(samples[0], state.nodes[rank], state, 1)
    for step in range(len(events)):
        samples[step + 1] = samples[step]
        sample, creating = samples[step + 1], events[step] >= 0
        placement = placements[events[step] if creating else ~events[step]]
        pod = state.requests[placement.request]
        if creating:
            sample.arrived += pod.demand
            schedule(state, pod, placement)
        if placement.outcome == PLACED:
            node = state.nodes[placement.node]
            _add_to_sample(sample, node, state, -1)
            nodes.add_pod(node, pod, placement.devices, 1 if creating else -1)
            refresh(state, placement.node)
            _add_to_sample(sample, node, state, 1)
            placement.outcome = PLACED if creating else records.DELETED


@inlined
def refresh(state: LoopState, rank: int) -> None:
    """Take note of a node that has changed. Every node needs this once before the first pod."""
    node = state.nodes[rank]
    node.fragmentation = fragmentation.from_table(node, state.context, fragmentation.UNCHANGED)
    scoreboard.mark_changed(state.board, rank)
    scoreboard.update_fit_counts(state.fit_counts, rank, node, state.requests, state.selected)


@inlined
def schedule(state: LoopState, pod: Request, placement: Record) -> None:
    """Fill in the placement's outcome, node and devices. The node stays as it is."""
    rng.below(state.stream, 100)  # The paper's simulator spends one draw on each attempt, and one on each failure.
    if pod.only_node != NO_NODE:
        placement.node = state.rank_of[pod.only_node]
        placement.outcome = nodes.filter_outcome(state.nodes[placement.node], pod, state.selected)
    elif len(state.fit_counts.totals):
        placement.outcome, placement.node = scoreboard.choose_random(state.fit_counts, placement.request, state.stream)
    else:
        row = state.board.row_of[placement.request]
        scoreboard.update_row(state.board, row, state.nodes, pod, state.selected, state.context, state.rules)
        placement.outcome, placement.node = scoreboard.choose_best(state.board, row, state.rules, state.stream)
    if placement.outcome == PLACED:
        placement.devices = _choose_devices(state, state.nodes[placement.node], pod)
    else:
        placement.node, placement.devices = NO_NODE, 0
        rng.raw(state.stream)


@inlined
def _choose_devices(state: LoopState, node: NodeState, pod: Request) -> int:
    if pod.forced:
        return int(pod.forced)
    if pod.kind != SHARED:
        return nodes.first_idle_devices(node, pod.gpus)
    rule = state.rules.device_rule
    if rule == scoring.FULLEST:
        return 1 << nodes.fullest_device(node, pod.milli)
    if rule == scoring.EMPTIEST:
        return 1 << nodes.emptiest_device(node)
    if rule == scoring.RANDOM:
        return 1 << nodes.random_device(node, pod.milli, state.stream)
    return 1 << int(scoring.call(state.rules.device_scorer, node, pod, state.context)[1])


@inlined
def _add_to_sample(sample: Record, node: NodeState, state: LoopState, sign: int) -> None:
    used = node.cpu_free < node.cpu or node.idle < node.gpus
    sample.used_nodes += sign * used
    sample.used_nodes_gpus += sign * used * node.gpus
    sample.gpu_free += sign * node.gpu_free
    sample.fragmentation += sign * node.fragmentation
    sample.unusable += sign * node.gpu_free * state.unusable[node.model]
