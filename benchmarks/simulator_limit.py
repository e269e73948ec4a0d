"""How much of a cluster any scheduler could allocate, by a linear program over the ways to fill one device.

Of each size of pod, all that arrive up to one load must be placed, and any that arrive up to a higher one may be.
CPU, memory, models and the order of arrival are left out, and the mix of sizes is the trace's own.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from nightrig.simulator import Pod

_OBLIGATION = 1000.0  # Outweighs all that could be won by turning away a pod that must be placed.


def limit(pods: Sequence[Pod], must: float = 0.9, may: float = 1.3) -> float | None:
    """In percent. None if the pods up to `must` cannot all be placed."""
    counts = Counter[int]()
    for pod in pods:
        counts[pod.gpu_milli] += pod.num_gpu
    del counts[0]
    sizes = sorted(counts, reverse=True)
    worth, count = np.array(sizes) / 1000, len(sizes)
    per_device = np.array([counts[size] for size in sizes], float)
    per_device /= per_device @ worth
    fillings = np.array(list(_fillings(sizes, 1000))).T
    # The unknowns: pods placed that must be, pods placed that may be, and devices filled in each way.
    constraints = np.block(
        [
            [np.eye(2 * count), np.zeros((2 * count, fillings.shape[1]))],
            [np.eye(count), np.eye(count), -fillings],
            [np.zeros((1, 2 * count)), np.ones((1, fillings.shape[1]))],
        ]
    )
    slack = 1e-10 * np.arange(1, count + 1)  # Against cycling.
    bounds = np.concatenate([must * per_device, (may - must) * per_device, slack, [1]])
    values = np.concatenate([_OBLIGATION * worth, worth, np.zeros(fillings.shape[1])])
    obliged, optional = _maximize(values, constraints, bounds)[: 2 * count].reshape(2, count) @ worth
    return 100 * (obliged + optional) if obliged > must - 1e-6 else None


def _fillings(sizes: Sequence[int], room: int) -> Iterator[tuple[int, ...]]:
    """Those that leave no room for the smallest size."""
    if len(sizes) == 1:
        yield (room // sizes[0],)
        return
    for number in range(room // sizes[0] + 1):
        yield from ((number, *rest) for rest in _fillings(sizes[1:], room - number * sizes[0]))


def _maximize(values: NDArray, constraints: NDArray, bounds: NDArray) -> NDArray:
    """The simplex method, for bounds that are not negative."""
    rows, unknowns = constraints.shape
    tableau = np.block([[constraints, np.eye(rows), bounds[:, None]], [-values, np.zeros(rows + 1)]])
    basis = np.arange(unknowns, unknowns + rows)
    while tableau[-1, column := tableau[-1, :-1].argmin()] < -1e-7:
        candidates = np.flatnonzero(tableau[:-1, column] > 1e-9)
        row = candidates[(tableau[candidates, -1] / tableau[candidates, column]).argmin()]
        pivot = tableau[row] / tableau[row, column]
        tableau -= np.outer(tableau[:, column], pivot)
        tableau[row], basis[row] = pivot, column
    solution = np.zeros(unknowns + rows)
    solution[basis] = tableau[:-1, -1]
    return solution[:unknowns]
