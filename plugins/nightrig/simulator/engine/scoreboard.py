"""Choose a pod's node without looking at every node.

Pods repeat a few hundred distinct requests, and a placement changes one node. So each request keeps a row of scores
by node, with the best score and the number of fitting nodes for each block of the row. The nodes are kept in a list,
latest change first; a row is brought up to date by walking the list back to the time of its last use.
"""

from typing import NamedTuple

import numpy as np

from nightrig.simulator.engine import nodes, rng, scoring
from nightrig.simulator.engine.jit import helper, inlined
from nightrig.simulator.engine.records import NO_NODE, PLACED, Array, Context, NodeState, Request
from nightrig.simulator.engine.scoring import Scoring

_BLOCK = 64
_MAX_BYTES = 96 << 20
_SCRATCH_ROW = 0  # Shared by the requests that are too rare for a row of their own.

# Where a pod does not fit, the row holds `_UNFIT` plus the filter's outcome, which is below any score.
_UNFIT = 1 - 2**63
_LOWEST_SCORE = _UNFIT + PLACED
_UNKNOWN = 2**63 - 1  # The best of a stale block: no score replaces it.

_LINK = np.dtype([("older", "i4"), ("newer", "i4"), ("changed_at", "i8")])


class Scoreboard(NamedTuple):
    row_of: Array  # By request.
    updated_at: Array  # By row.
    scores: Array  # By row and node.
    unscaled: Array  # The same for a rescaled policy in a mix.
    best: Array  # By row and block.
    fitting: Array
    stale: Array  # During an update, the blocks that have lost their best score.
    links: Array  # By node. The extra last link heads the list and holds the time.


def new_scoreboard(node_count: int, uses: Array, rules: Scoring) -> Scoreboard:
    """Return a scoreboard for requests that will each come up `uses[request]` times."""
    blocks = -(-node_count // _BLOCK)
    width = blocks * _BLOCK
    room = _MAX_BYTES // (width * (12 if rules.rescaled_scorer else 8))
    frequent = np.argsort(-uses, kind="stable")[: min(room, np.count_nonzero(uses > 1))]
    row_of = np.full(len(uses), _SCRATCH_ROW)
    row_of[frequent] = np.arange(1, len(frequent) + 1)
    rows = len(frequent) + 1
    links = np.ones(node_count + 1, _LINK)
    links["older"] = np.roll(np.arange(node_count + 1), -1)
    links["newer"] = np.roll(np.arange(node_count + 1), 1)
    return Scoreboard(
        row_of=row_of,
        updated_at=np.zeros(rows, np.int64),
        scores=np.full((rows, width), _UNFIT, np.int64),
        unscaled=np.zeros((rows if rules.rescaled_scorer else 0, width), np.int32),
        best=np.full((rows, blocks), _UNFIT, np.int64),
        fitting=np.zeros((rows, blocks), np.int32),
        stale=np.zeros(blocks, np.int64),
        links=links,
    )


@inlined
def mark_changed(board: Scoreboard, rank: int) -> None:
    links = board.links
    link, head = links[rank], links[-1]
    links[link.older].newer = link.newer
    links[link.newer].older = link.older
    link.older, link.newer = head.older, len(links) - 1
    links[head.older].newer = rank
    head.older = rank
    head.changed_at += 1
    link.changed_at = head.changed_at


@inlined
def update_row(
    board: Scoreboard, row: int, cluster: Array, pod: Request, selected: Array, context: Context, rules: Scoring
) -> None:
    """Score the nodes that changed since the row was last used."""
    since = 0 if row == _SCRATCH_ROW else board.updated_at[row]
    board.updated_at[row] = board.links[-1].changed_at
    scores, best, stale = board.scores[row], board.best[row], 0
    rank = board.links[-1].older
    while rank < len(cluster) and board.links[rank].changed_at > since:
        node = cluster[rank]
        outcome = nodes.filter_outcome(node, pod, selected)
        old, block = scores[rank], rank // _BLOCK
        new = scores[rank] = _weighted_score(node, pod, context, rules) if outcome == PLACED else _UNFIT + outcome
        if rules.rescaled_scorer and outcome == PLACED:
            board.unscaled[row, rank] = scoring.call(rules.rescaled_scorer, node, pod, context)[0]
        board.fitting[row, block] += (new >= _LOWEST_SCORE) - (old >= _LOWEST_SCORE)
        if new < old == best[block]:
            best[block], board.stale[stale] = _UNKNOWN, block
            stale += 1
        best[block] = max(best[block], new)
        rank = board.links[rank].older
    for index in range(stale):
        best[board.stale[index]] = _highest(scores[board.stale[index] * _BLOCK :])


@inlined
def choose_best(board: Scoreboard, row: int, rules: Scoring, stream: Array) -> tuple[int, int]:
    """Return the outcome and the winning node. Ties go to the lowest rank."""
    scores, top, fitting = board.scores[row], _UNFIT, 0
    for block in range(len(board.stale)):
        top = max(top, board.best[row, block])
        fitting += board.fitting[row, block]
    if fitting == 0:
        return top - _UNFIT, NO_NODE
    drawn = _nth_fitting(board, row, rng.below(stream, fitting)) if rules.random_weight and fitting > 1 else NO_NODE
    if rules.rescaled_scorer:
        return PLACED, _best_after_rescaling(scores, board.unscaled[row], rules, drawn)
    start = _position(board.best[row], top) * _BLOCK
    winner = start + _position(scores[start:], top)
    if drawn != NO_NODE and (scores[drawn] + 100 * rules.random_weight, -drawn) > (top, -winner):
        return PLACED, drawn
    return PLACED, winner


@inlined
def _weighted_score(node: NodeState, pod: Request, context: Context, rules: Scoring) -> int:
    total = 0
    for index in range(len(rules.terms)):
        total += rules.terms[index].weight * scoring.call(rules.terms[index].scorer, node, pod, context)[0]
    return total


@inlined
def _highest(block: Array) -> int:
    best = block[0]
    for offset in range(_BLOCK):
        best = max(best, block[offset])
    return int(best)


@inlined
def _position(values: Array, wanted: int) -> int:
    index = 0
    while values[index] != wanted:
        index += 1
    return index


@inlined
def _nth_fitting(board: Scoreboard, row: int, position: int) -> int:
    block = 0
    while position >= board.fitting[row, block]:
        position -= board.fitting[row, block]
        block += 1
    rank = block * _BLOCK - 1
    while position >= 0:
        rank += 1
        position -= board.scores[row, rank] >= _LOWEST_SCORE
    return rank


@helper
def _best_after_rescaling(scores: Array, unscaled: Array, rules: Scoring, drawn: int) -> int:
    """Return the winning node. Rescaling ties each score to all the others, so this reads the whole row."""
    low, high = 2**31, -(2**31)
    for rank in range(len(scores)):
        if scores[rank] >= _LOWEST_SCORE:
            low, high = min(low, unscaled[rank]), max(high, unscaled[rank])
    winner, top = NO_NODE, _UNFIT
    for rank in range(len(scores)):
        if scores[rank] >= _LOWEST_SCORE:
            total = scores[rank] + rules.rescaled_weight * ((unscaled[rank] - low) * 100 // max(high - low, 1))
            total += 100 * rules.random_weight * (rank == drawn)
            if total > top:
                winner, top = rank, total
    return winner


class FitCounts(NamedTuple):
    """Which nodes each request fits. It replaces the scoreboard when Random decides alone, and is otherwise empty.

    Random touches a different node with each pod, so a scoreboard row would be out of date almost everywhere when it is
    next needed. With no scores to compute, it is cheaper to filter the one changed node for all requests at once.
    """

    outcomes: Array  # Of the filters, by node and request.
    fitting: Array  # Nodes, by block and request.
    totals: Array  # Nodes, by request and outcome.


def new_fit_counts(node_count: int, request_count: int, rules: Scoring) -> FitCounts:
    only_random = rules.random_weight and not len(rules.terms) and not rules.rescaled_scorer
    requests = request_count if only_random and request_count <= min(node_count, _MAX_BYTES // node_count) else 0
    totals = np.zeros((requests, PLACED + 1), np.int32)
    totals[:, 0] = node_count
    blocks = -(-node_count // _BLOCK)
    return FitCounts(np.zeros((node_count, requests), np.uint8), np.zeros((blocks, requests), np.int32), totals)


@helper
def update_fit_counts(counts: FitCounts, rank: int, node: NodeState, requests: Array, selected: Array) -> None:
    outcomes, fitting = counts.outcomes[rank], counts.fitting[rank // _BLOCK]
    for request in range(len(outcomes)):
        old, new = outcomes[request], nodes.filter_outcome(node, requests[request], selected)
        if new != old:
            outcomes[request] = new
            fitting[request] += (new == PLACED) - (old == PLACED)
            counts.totals[request, old] -= 1
            counts.totals[request, new] += 1


@helper
def choose_random(counts: FitCounts, request: int, stream: Array) -> tuple[int, int]:
    """Return the outcome, and a node drawn from those that fit."""
    outcome = PLACED
    while counts.totals[request, outcome] == 0:
        outcome -= 1
    if outcome != PLACED:
        return outcome, NO_NODE
    count = counts.totals[request, PLACED]
    position, block = rng.below(stream, count) if count > 1 else 0, 0
    while position >= counts.fitting[block, request]:
        position -= counts.fitting[block, request]
        block += 1
    rank = block * _BLOCK - 1
    while position >= 0:
        rank += 1
        position -= counts.outcomes[rank, request] == PLACED
    return PLACED, rank
