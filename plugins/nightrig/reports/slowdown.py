"""Decide whether a series of values has lastingly become worse. It reads nothing by itself."""

import bisect
import statistics
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from nightrig.measurements import Worse

MIN_BASELINE, MAX_BASELINE = 3, 20  # The number of earlier values whose median is the usual one.

_RATIO = 1.4  # About halfway to a doubling, on a scale of ratios.
_SCORE_UNITS = ("", "%")
_LEAST_SCORE_SHARE = 0.02
_SCORE_DEVIATIONS = 5  # Mean absolute deviations.
_NOISE_DEVIATIONS = 3  # Median absolute deviations, which come to two standard deviations.
_WHOLE_SECONDS = 2  # Each of two differences between whole seconds can be off by one.


class Judgement(NamedTuple):
    usual: float | None  # The median, or None if there are too few values.
    since: int | None = None  # The index of the first value of a slowdown that still lasts.


def judge(values: Sequence[float], worse: Worse, unit: str) -> Judgement:
    """Judge values, the oldest first.

    A slowdown begins with two values in a row beyond the margin around the median of the earlier ones, and ends with
    two within it. Its values never enter the median, so it lasts while the values before it are given.
    """
    if worse == "neither":
        recent = values[-MAX_BASELINE:]
        return Judgement(statistics.median(recent) if len(recent) >= MIN_BASELINE else None)
    sign = 1 if worse == "higher" else -1
    signed = [sign * each for each in values]
    is_in_whole_seconds = unit == "s" and all(each % 1 == 0 for each in values)
    baseline = _Baseline(unit in _SCORE_UNITS, _WHOLE_SECONDS if is_in_whole_seconds else 0)
    since, limit, last = None, 0.0, len(signed) - 1
    for index, value in enumerate(signed):
        if since is not None:
            if max(value, signed[index - 1]) <= limit:
                since = None
        elif value > baseline.median and index < last and baseline.is_exceeded_by(min(value, signed[index + 1])):
            since, limit = index, baseline.median + baseline.margin()
        else:
            baseline.add(value)
    if not baseline.is_ready:
        return Judgement(None)
    is_back = signed[-1] <= (baseline.median + limit) / 2  # A repair shows at once, if it is a clear one.
    return Judgement(sign * baseline.median, None if is_back else since)


class _Baseline:
    """The latest values that were not part of a slowdown. Higher is worse."""

    def __init__(self, is_score: bool, least_margin: float) -> None:
        self._is_score, self._least_margin = is_score, least_margin
        self._recent: deque[float] = deque()
        self._sorted: list[float] = []
        self.median = 0.0

    @property
    def is_ready(self) -> bool:
        return len(self._sorted) >= MIN_BASELINE

    def add(self, value: float) -> None:
        ordered = self._sorted
        if len(ordered) == MAX_BASELINE:
            ordered.remove(self._recent.popleft())
        self._recent.append(value)
        bisect.insort(ordered, value)
        middle = len(ordered) // 2
        self.median = ordered[middle] / 2 + ordered[-middle - 1] / 2

    def is_exceeded_by(self, value: float) -> bool:
        excess, share = value - self.median, _LEAST_SCORE_SHARE if self._is_score else 1 - 1 / _RATIO
        # The first test only spares most values the cost of the margin.
        return excess > share * abs(self.median) and self.is_ready and excess > self.margin()

    def margin(self) -> float:
        deviations = [abs(each - self.median) for each in self._sorted]
        margin = max(self.median * _RATIO, self.median / _RATIO) - self.median
        if self._is_score:  # A steady accuracy has gone wrong long before it has lost a third.
            usual = _SCORE_DEVIATIONS * sum(deviations) / len(deviations)
            margin = min(margin, max(usual, _LEAST_SCORE_SHARE * abs(self.median)))
        return max(margin, _NOISE_DEVIATIONS * statistics.median(deviations), self._least_margin)
