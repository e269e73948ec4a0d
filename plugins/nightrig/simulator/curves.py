"""The paper's curves: samples averaged by load, with the roundings of its analysis scripts."""

import numpy as np

from nightrig.simulator.engine.records import Array
from nightrig.simulator.model import WHOLE_GPU

NAMES = ("allocation", "fragmentation", "fragmentation_ratio")
_MAX_LOAD = 1000


def by_load(samples: Array, gpus: int) -> Array:
    """A row for each of `NAMES`, and a column for each percent of load up to one past the highest.

    A load without samples borrows those of its two neighbours, and is NaN if they have none either.
    """
    if gpus == 0 or len(samples) == 0:
        return np.zeros((len(NAMES), 0))
    free, fragmented = samples["gpu_free"], np.clip(samples["fragmentation"], 0, samples["gpu_free"])
    values = _two_decimals(
        np.stack([(WHOLE_GPU * gpus - free) / gpus / 10, fragmented, 100 * fragmented / np.maximum(free, 1)])
    )
    loads = np.rint(samples["arrived"] / gpus / 10)
    columns = min(int(loads[-1]), _MAX_LOAD) + 1
    starts = np.searchsorted(loads, np.arange(-1, columns + 3)).tolist()
    means = np.full((len(NAMES), columns + 1), np.nan)
    for load in range(columns + 1):
        before, start, end, after = starts[load : load + 4]
        if start == end:
            start, end = before, after
        if start < end:  # Summed as NumPy's mean does, or a mean that ends in 5 would round the other way.
            means[:, load] = np.add.reduce(values[:, start:end], axis=1) / (end - start)
    means[0] = means[0].round(2)
    means[1] = (100 * means[1] / 1000 / gpus).round(2)
    return means


def _two_decimals(values: Array) -> Array:
    """Python's `round`, which differs from NumPy's only next to a half."""
    hundredths = values * 100
    rounded = np.rint(hundredths)
    doubtful = np.abs(hundredths - rounded) > 0.4999
    rounded /= 100
    rounded[doubtful] = [round(value, 2) for value in values[doubtful].tolist()]
    return np.asarray(rounded)
