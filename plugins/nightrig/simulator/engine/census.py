"""Which nodes each request fits, kept up to date after every change. This serves Random when it decides alone.

Random touches a different node with each pod, so a scoreboard row would be out of date almost everywhere when it is
next needed. With no scores to compute, it is cheaper to filter the one changed node for all requests at once.
"""

from typing import NamedTuple

import numpy as np

from nightrig.simulator.engine import nodes, rng
from nightrig.simulator.engine.jit import helper
from nightrig.simulator.engine.records import NO_NODE, PLACED, Array, NodeState
from nightrig.simulator.engine.scoring import Scoring

_BLOCK = 64
_MAX_BYTES = 96 << 20


class Census(NamedTuple):
    """It is off if it has no requests."""

    outcomes: Array  # Of the filters, by node and request.
    fitting: Array  # Nodes, by block and request.
    totals: Array  # Nodes, by request and outcome.


def empty(node_count: int, request_count: int, rules: Scoring) -> Census:
    only_random = rules.random_weight and not len(rules.terms) and not rules.rescaled_scorer
    requests = request_count if only_random and request_count <= min(node_count, _MAX_BYTES // node_count) else 0
    totals = np.zeros((requests, PLACED + 1), np.int32)
    totals[:, 0] = node_count
    blocks = -(-node_count // _BLOCK)
    return Census(np.zeros((node_count, requests), np.uint8), np.zeros((blocks, requests), np.int32), totals)


@helper
def recount(census: Census, rank: int, node: NodeState, requests: Array, selected: Array) -> None:
    outcomes, fitting = census.outcomes[rank], census.fitting[rank // _BLOCK]
    for request in range(len(outcomes)):
        old, new = outcomes[request], nodes.filter_outcome(node, requests[request], selected)
        if new != old:
            outcomes[request] = new
            fitting[request] += (new == PLACED) - (old == PLACED)
            census.totals[request, old] -= 1
            census.totals[request, new] += 1


@helper
def choose(census: Census, request: int, stream: Array) -> tuple[int, int]:
    """The outcome, and a node drawn from those that fit."""
    outcome = PLACED
    while census.totals[request, outcome] == 0:
        outcome -= 1
    if outcome != PLACED:
        return outcome, NO_NODE
    count = census.totals[request, PLACED]
    position, block = rng.below(stream, count) if count > 1 else 0, 0
    while position >= census.fitting[block, request]:
        position -= census.fitting[block, request]
        block += 1
    rank = block * _BLOCK - 1
    while position >= 0:
        rank += 1
        position -= census.outcomes[rank, request] == PLACED
    return PLACED, rank
