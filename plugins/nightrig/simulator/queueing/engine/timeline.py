"""Use and backlog over time, in a fixed amount of memory: when the samples run out, they are spaced twice as far."""

from typing import NamedTuple

import numpy as np

from nightrig.simulator.engine.jit import linked
from nightrig.simulator.engine.records import Array

SERIES = GPUS, CPUS, QUEUED, PENDING = range(4)
_SAMPLES = 512
_FIRST_SPACING = 15_625  # A 64th of a second, so that it doubles to whole seconds.


class Timeline(NamedTuple):
    levels: Array  # By series: its present value.
    peaks: Array
    sums: Array  # By sample and series: its integral over the sample's time.
    spacing: Array  # One number.


def new() -> Timeline:
    levels, peaks = np.zeros((2, len(SERIES)), np.int64)
    return Timeline(levels, peaks, np.zeros((_SAMPLES, len(SERIES))), np.array([_FIRST_SPACING]))


@linked
def record(timeline: Timeline, start: int, end: int) -> None:
    """Add the present levels for this stretch of time."""
    levels, peaks, sums, spacing = timeline
    while end > spacing[0] * _SAMPLES:
        spacing[0] *= 2
        for sample in range(_SAMPLES):
            for series in range(len(levels)):
                merged = sums[2 * sample, series] + sums[2 * sample + 1, series] if 2 * sample < _SAMPLES else 0.0
                sums[sample, series] = merged
    while start < end:
        sample = start // spacing[0]
        stop = min(end, (sample + 1) * spacing[0])
        for series in range(len(levels)):
            sums[sample, series] += levels[series] * float(stop - start)
            peaks[series] = max(peaks[series], levels[series])
        start = stop
