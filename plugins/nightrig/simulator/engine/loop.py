"""The loop that creates and deletes pods, one event at a time."""

from typing import NamedTuple

from nightrig.simulator.engine import board, census, fragmentation, nodes, rng, scoring
from nightrig.simulator.engine.board import Board
from nightrig.simulator.engine.census import Census
from nightrig.simulator.engine.jit import entry, inlined
from nightrig.simulator.engine.records import (
    DELETED,
    NO_NODE,
    PLACED,
    SHARED,
    Array,
    Context,
    NodeState,
    Record,
    Request,
)
from nightrig.simulator.engine.scoring import Scoring


class World(NamedTuple):
    nodes: Array  # In the order of their ranks.
    rank_of: Array  # By the node's index.
    requests: Array
    selected: Array  # By selector and node index.
    out_of_reach: Array  # By model: the frequency of the shapes that never use its GPUs.
    context: Context
    rules: Scoring
    stream: Array
    board: Board
    census: Census


@entry
def play(world: World, events: Array, placements: Array, samples: Array) -> None:
    """An event `i` creates the pod `placements[i]`, and `~i` deletes it. `samples[0]` is the state before the first."""
    for rank in range(len(world.nodes)):
        _refresh(world, rank)
        _tally(samples[0], world.nodes[rank], world, 1)
    for step in range(len(events)):
        samples[step + 1] = samples[step]
        sample, creating = samples[step + 1], events[step] >= 0
        placement = placements[events[step] if creating else ~events[step]]
        pod = world.requests[placement.request]
        if creating:
            sample.arrived += pod.demand
            _attempt(world, pod, placement)
        if placement.outcome == PLACED:
            node = world.nodes[placement.node]
            _tally(sample, node, world, -1)
            nodes.host(node, pod, placement.devices, 1 if creating else -1)
            _refresh(world, placement.node)
            _tally(sample, node, world, 1)
            placement.outcome = PLACED if creating else DELETED


@inlined
def _refresh(world: World, rank: int) -> None:
    node = world.nodes[rank]
    node.fragmentation = fragmentation.quick(node, world.context, fragmentation.unchanged())
    board.note_change(world.board, rank)
    census.recount(world.census, rank, node, world.requests, world.selected)


@inlined
def _attempt(world: World, pod: Request, placement: Record) -> None:
    rng.below(world.stream, 100)  # The paper's simulator spends one draw on each attempt, and one on each failure.
    if pod.only_node != NO_NODE:
        placement.node = world.rank_of[pod.only_node]
        placement.outcome = nodes.filter_outcome(world.nodes[placement.node], pod, world.selected)
    elif len(world.census.totals):
        placement.outcome, placement.node = census.choose(world.census, placement.request, world.stream)
    else:
        row = world.board.row_of[placement.request]
        board.update(world.board, row, world.nodes, pod, world.selected, world.context, world.rules)
        placement.outcome, placement.node = board.choose(world.board, row, world.rules, world.stream)
    if placement.outcome == PLACED:
        placement.devices = _devices(world, world.nodes[placement.node], pod)
    else:
        placement.node, placement.devices = NO_NODE, 0
        rng.raw(world.stream)


@inlined
def _devices(world: World, node: NodeState, pod: Request) -> int:
    if pod.forced:
        return int(pod.forced)
    if pod.kind != SHARED:
        return nodes.first_idle_devices(node, pod.gpus)
    rule = world.rules.device_rule
    if rule == scoring.TIGHTEST:
        return 1 << nodes.tightest_device(node, pod.milli)
    if rule == scoring.ROOMIEST:
        return 1 << nodes.roomiest_device(node)
    if rule == scoring.RANDOM:
        return 1 << nodes.random_device(node, pod.milli, world.stream)
    return 1 << int(scoring.call(world.rules.device_scorer, node, pod, world.context)[1])


@inlined
def _tally(sample: Record, node: NodeState, world: World, sign: int) -> None:
    used = node.cpu_free < node.cpu or node.idle < node.gpus
    sample.used_nodes += sign * used
    sample.used_nodes_gpus += sign * used * node.gpus
    sample.gpu_free += sign * node.gpu_free
    sample.fragmentation += sign * node.fragmentation
    sample.out_of_reach += sign * node.gpu_free * world.out_of_reach[node.model]
