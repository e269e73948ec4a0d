"""Which resources the nodes lacked when a pod failed.

The scheduling loop keeps only the last filter that a pod reached. The rest is worked out here on demand, by applying
a batch's placements again, so that sweeps do not pay for it.
"""

import functools
import operator
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nightrig.simulator.engine import nodes, records
from nightrig.simulator.engine.jit import entry, inlined
from nightrig.simulator.engine.records import FAILURES, NO_NODE, PLACED, Array, NodeState, Request
from nightrig.simulator.engine.scheduler import Batch

# A shortage is a sum of the first four. The last stands for a node that could never take the pod.
_GPU, _CPU, _MEMORY, _POD_SLOT, _EXCLUDED = 1, 2, 4, 8, 16
_MAX_BYTES = 96 << 20
_SCRATCH_ROW = 0  # Shared by the requests that have no row of their own.


class _Tally(NamedTuple):
    """Each node's shortage for the requests that fail often, so that only changed nodes are looked at again."""

    row_of: Array  # By request.
    shortages: Array  # By row and node.
    counts: Array  # Nodes, by row and shortage.
    seen: Array  # By row: how many of `changes` it reflects, or -1.
    changes: Array  # The rank of the node that each placement or deletion changed.


def reasons(batch: Batch) -> dict[int, str]:
    """Return why each pod of the batch failed, by its position in the queue."""
    events, placements, node_count = batch.events, batch.placements, len(batch.nodes_before)
    created = events[events >= 0]
    failed = created[placements["outcome"][created] < PLACED]
    if not len(failed):
        return {}
    uses = np.bincount(placements["request"][failed], minlength=len(batch.requests))
    frequent = np.argsort(-uses, kind="stable")[: min(_MAX_BYTES // node_count, np.count_nonzero(uses > 1))]
    row_of, rows = np.full(len(uses), _SCRATCH_ROW), len(frequent) + 1
    row_of[frequent] = np.arange(1, rows)
    counts = np.zeros((rows, _EXCLUDED + 1), np.int64)
    counts[:, 0] = node_count
    tally = _Tally(row_of, np.zeros((rows, node_count), np.uint8), counts, np.full(rows, -1), np.zeros_like(events))
    cluster, found = batch.nodes_before.copy(), np.zeros(len(placements), np.int64)
    rank_of = np.argsort(cluster["index"])
    _find(cluster, rank_of, batch.requests, batch.queue.workload.selected, events, placements, tally, found)
    outcomes = placements["outcome"]
    return {position: _describe(int(found[position])) or FAILURES[outcomes[position]] for position in failed.tolist()}


@entry
def _find(
    cluster: Array,
    rank_of: Array,
    requests: Array,
    selected: Array,
    events: Array,
    placements: Array,
    tally: _Tally,
    found: Array,
) -> None:
    """Set `found[i]` for each failed pod `i`: a bit for each shortage that some node had."""
    now = 0
    for step in range(len(events)):
        creating = events[step] >= 0
        position = events[step] if creating else ~events[step]
        placement = placements[position]
        pod = requests[placement.request]
        if placement.outcome >= (PLACED if creating else records.DELETED):
            nodes.add_pod(cluster[placement.node], pod, placement.devices, 1 if creating else -1)
            tally.changes[now] = placement.node
            now += 1
        elif creating and pod.only_node != NO_NODE:
            found[position] = 1 << _shortage(cluster[rank_of[pod.only_node]], pod, selected)
        elif creating:
            row = tally.row_of[placement.request]
            rescan = row == _SCRATCH_ROW or tally.seen[row] < 0 or now - tally.seen[row] > len(cluster)
            for index in range(len(cluster) if rescan else now - tally.seen[row]):
                rank = index if rescan else tally.changes[tally.seen[row] + index]
                tally.counts[row, tally.shortages[row, rank]] -= 1
                tally.shortages[row, rank] = _shortage(cluster[rank], pod, selected)
                tally.counts[row, tally.shortages[row, rank]] += 1
            tally.seen[row] = now
            for shortage in range(_EXCLUDED):
                found[position] |= (tally.counts[row, shortage] > 0) << shortage


@inlined
def _shortage(node: NodeState, pod: Request, selected: Array) -> int:
    outcome = nodes.filter_outcome(node, pod, selected)
    if outcome < records.NO_GPU or (pod.gpus and not node.gpus):
        return _EXCLUDED
    return int(
        _GPU * (outcome == records.NO_GPU)
        + _CPU * (node.cpu_free < pod.cpu_taken)
        + _MEMORY * (node.memory_free < pod.memory)
        + _POD_SLOT * (node.pods_free <= 0)
    )


@functools.cache
def _describe(found: int) -> str:
    """Return the reason for a set of shortages, given as bits. It is empty if no node could ever take the pod."""
    shortages = [shortage for shortage in range(_EXCLUDED) if found >> shortage & 1]
    if not shortages:
        return ""
    with_gpus = [shortage for shortage in shortages if not shortage & _GPU]
    if not with_gpus:
        others = _besides_gpus([shortage & ~_GPU for shortage in shortages])
        return FAILURES[records.NO_GPU] + (f"; also {others}" if others else "")
    if with_gpus == shortages:
        return _besides_gpus(shortages)
    return f"too few free GPUs on some nodes; among the rest, {_besides_gpus(with_gpus)}"


def _besides_gpus(shortages: list[int]) -> str:
    """Name what all the nodes lack, then what only some of them lack."""
    everywhere = functools.reduce(operator.and_, shortages)
    anywhere = functools.reduce(operator.or_, shortages)
    if everywhere == anywhere:
        return _names(everywhere)
    partly = [_names(resource) for resource in (_CPU, _MEMORY, _POD_SLOT) if resource & anywhere & ~everywhere]
    on_some = f"{partly[0]} on some nodes" + "".join(f", {name} on some" for name in partly[1:])
    return f"{_names(everywhere)}, and {on_some}" if everywhere else on_some


def _names(shortage: int) -> str:
    amounts = _joined(name for resource, name in ((_CPU, "CPU"), (_MEMORY, "memory")) if shortage & resource)
    return _joined([amounts and f"too little {amounts}", "pod limit reached" if shortage & _POD_SLOT else ""])


def _joined(names: Iterable[str]) -> str:
    return " and ".join(filter(None, names))
