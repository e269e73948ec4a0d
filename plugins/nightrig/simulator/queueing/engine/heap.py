"""A binary heap of numbered items, each of which it holds at most once."""

from typing import NamedTuple

import numpy as np

from nightrig.simulator.engine.jit import linked
from nightrig.simulator.engine.records import Array

_ENTRY = np.dtype([("key", "i8"), ("item", "i8")])


class Heap(NamedTuple):
    entries: Array  # The lowest key is at 1. `entries[0].item` is their number.
    positions: Array  # By item; 0 if it is absent.


def new(items: int) -> Heap:
    return Heap(np.zeros(items + 1, _ENTRY), np.zeros(items, np.int32))


@linked
def push(heap: Heap, item: int, key: int) -> None:
    if not heap.positions[item]:
        heap.entries[0].item += 1
        _sift(heap, heap.entries[0].item, item, key)


@linked
def remove(heap: Heap, item: int) -> None:
    last = heap.entries[heap.entries[0].item]
    heap.entries[0].item -= 1
    if last.item != item:
        _sift(heap, heap.positions[item], last.item, last.key)
    heap.positions[item] = 0


@linked
def _sift(heap: Heap, hole: int, item: int, key: int) -> None:
    """Move the hole up or down to where the key belongs, and put the item there."""
    entries, count = heap.entries, heap.entries[0].item
    while True:
        other = hole // 2
        if other == 0 or entries[other].key <= key:
            other = 2 * hole + (2 * hole < count and entries[2 * hole + 1].key < entries[2 * hole].key)
            if other > count or entries[other].key >= key:
                break
        entries[hole] = entries[other]
        heap.positions[entries[hole].item] = hole
        hole = other
    entries[hole].key, entries[hole].item = key, item
    heap.positions[item] = hole
