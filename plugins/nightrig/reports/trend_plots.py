"""Lay out the overview's small plots. `templates/trends.html` draws them."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nightrig.reports.trends import Slowdown, Trend

_MAX_SUBJECTS = 6  # A name with more gets one plot for them all.
_WORST_NAMED = 3


@dataclass(frozen=True)
class Chart:
    """Coordinates are percentages of the plot's width and height."""

    title: str
    latest: str
    note: str
    top: str
    bottom: str
    line: str  # An SVG path.
    dots: str
    band: str
    median: float | None
    is_slow: bool


def charts(trends: Sequence[Trend], slowdowns: Sequence[Slowdown]) -> Iterator[Chart]:
    slow = {(each.name, each.subject) for each in slowdowns}
    groups = defaultdict(list)
    for each in trends:
        groups[each.name, each.unit, each.worse].append(each)
    for group in groups.values():
        if len(group) > _MAX_SUBJECTS:
            yield _of_many(group, any((each.name, each.subject) in slow for each in group))
        else:
            yield from (of_one(each, (each.name, each.subject) in slow) for each in group)


def of_one(trend: Trend, is_slow: bool = True) -> Chart:
    notes = [] if trend.median is None else [f"median {trend.amount(trend.median)}"]
    notes += [] if trend.worse == "neither" else [f"{trend.worse} is worse"]
    notes += [f"last measured {trend.measured:%d %b}"] if trend.values[-1:] in ([], [None]) else []
    return _chart(
        trend, trend.label, ", ".join(notes), [[] if each is None else [each] for each in trend.values], is_slow
    )


def _of_many(group: Sequence[Trend], is_slow: bool) -> Chart:
    """Draw the median of the subjects, and shade from the lowest to the highest."""
    by_run = [[each for each in run if each is not None] for run in zip(*(each.values for each in group), strict=True)]
    is_lower_worse = group[0].worse == "lower"
    worst = sorted(group, key=lambda each: each.latest, reverse=not is_lower_worse)[:_WORST_NAMED]
    named = ", ".join(f"{each.subject} ({each.amount(each.latest)})" for each in worst)
    note = f"median and range of {len(group)} subjects; {'lowest' if is_lower_worse else 'highest'}: {named}"
    whole = group[0].model_copy(update={"median": None, "latest": statistics.median(each.latest for each in group)})
    return _chart(whole, whole.name, note, by_run, is_slow)


def _chart(trend: Trend, title: str, note: str, by_run: Sequence[Sequence[float]], is_slow: bool) -> Chart:
    step = 100 / max(1, len(by_run) - 1)
    runs = [(100 - step * (len(by_run) - 1 - index), sorted(each)) for index, each in enumerate(by_run) if each]
    ends = [trend.latest, *(value for _, each in runs for value in (each[0], each[-1]))]
    ends += [] if trend.median is None else [trend.median]
    # An amount is drawn from zero, so that noise looks small. A score would be flat that way.
    low, high = min(ends) if trend.unit in ("", "%") else min(0, *ends), max(ends)

    def y(value: float) -> float:
        return 100 * ((high - value) / (high - low)) if high > low else 100 if high == 0 else 50

    points = [f"{x:.1f} {y(each[len(each) // 2] / 2 + each[-(len(each) // 2) - 1] / 2):.0f}" for x, each in runs]
    outline = []
    if any(len(each) > 1 for _, each in runs):
        outline = [f"{x:.1f} {y(each[-1]):.0f}" for x, each in runs] + [
            f"{x:.1f} {y(each[0]):.0f}" for x, each in runs[::-1]
        ]
    return Chart(
        title=title,
        latest=trend.amount(trend.latest),
        note=note,
        top=trend.amount(high) if high > low else "",
        bottom=trend.amount(low) if high > low or high == 0 else "",
        line="M" + "L".join(points) if points else "",
        dots="".join(f"M{each}h0" for each in (points if len(points) <= 12 else points[-1:])),
        band="M" + "L".join(outline) + "Z" if outline else "",
        median=None if trend.median is None else round(y(trend.median), 1),
        is_slow=is_slow,
    )
