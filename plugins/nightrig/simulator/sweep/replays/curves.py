"""Waiting against the number of nodes, as plots and tables."""

import itertools
import math
from collections.abc import Iterator, Sequence

from nightrig.reports.exhibits import Plot, Series, Table
from nightrig.simulator.queueing.report import format_time, time_unit
from nightrig.simulator.sweep.replays import clusters
from nightrig.simulator.sweep.replays.answers import Answer, Outcome
from nightrig.simulator.sweep.replays.definition import ReplaySweep

_MAX_LINES = 7  # A plot has eight colours, and the target takes one.
_STAR = "A star marks waits that leave out jobs that can never run, and so never meet the target."


def exhibits(sweep: ReplaySweep, answers: Sequence[Answer]) -> Iterator[tuple[Plot, Table]]:
    """Yield a plot and a table for each shape and variant of the queues."""
    for (cluster, queues), found in itertools.groupby(answers, lambda answer: answer.combination[:2]):
        group, subject = list(found), f"{cluster}, queues: {queues}"
        for start in range(0, len(group), _MAX_LINES):
            part = group[start : start + _MAX_LINES]
            names = [_name(sweep, answer) for answer in part]
            yield _plot(f"Waiting against nodes: {subject}", part, names), _table(sweep, subject, part, names)


def _name(sweep: ReplaySweep, answer: Answer) -> str:
    _, _, rate, policy = answer.combination
    return policy if sweep.arrival_rates == [1] else f"{policy}, rate {rate:g}"


def _plot(title: str, answers: Sequence[Answer], names: Sequence[str]) -> Plot:
    target, sizes = answers[0].target, [float(outcome.nodes) for outcome in answers[0].recorded]
    lines = [[answer.recorded[index].p95 for index in _drawn(answer)] for answer in answers]
    # Too few nodes make jobs wait for days, which would flatten all that is near the target.
    ceiling = max([6 * target, *(3 * min(line) for line in lines if line)]) or math.inf
    highest = max([target, *itertools.chain(*lines)])
    unit, _, seconds = time_unit(min(highest, ceiling), 4)
    series = [_series(answer, name, ceiling, seconds) for answer, name in zip(answers, names, strict=True)]
    ends = sorted({sizes[0], sizes[-1]})
    series.append(Series(name=f"target: {format_time(target)}", x=ends, y=[target / seconds] * len(ends)))
    notes = ["Lines are the jobs as recorded."]
    if any(answer.reshuffled for answer in answers):
        notes.append("Bands span the lowest to the highest of them and the seeds.")
    if any(len(line) < len(sizes) for line in lines):
        notes.append("Sizes that run fewer of the jobs than the largest are not drawn.")
    if any(answer.recorded[-1].never_fit for answer in answers):
        notes.append(_STAR)
    cut = f" (longer waits are drawn at {format_time(ceiling)})" if highest > ceiling else ""
    y_label = f"95th percentile of waiting, {unit}{cut}"
    return Plot(title=title, x_label="Nodes in the cluster", y_label=y_label, series=series, note=" ".join(notes))


def _drawn(answer: Answer) -> list[int]:
    """Return the positions of the sizes that run as many jobs as the largest, so that their waits compare."""
    least = answer.recorded[-1].never_run
    return [index for index, each in enumerate(answer.recorded) if each.never_run <= least and each.p95 < math.inf]


def _series(answer: Answer, name: str, ceiling: float, unit: int) -> Series:
    drawn, runs = _drawn(answer), (answer.recorded, *answer.reshuffled)
    values = [[round(min(outcomes[index].p95, ceiling) / unit, 3) for outcomes in runs] for index in drawn]
    return Series(
        name=f"{name} *" if answer.recorded[-1].never_fit else name,
        x=[float(answer.recorded[index].nodes) for index in drawn],
        y=[each[0] for each in values],
        low=list(map(min, values)) if answer.reshuffled else [],
        high=list(map(max, values)) if answer.reshuffled else [],
    )


def _table(sweep: ReplaySweep, subject: str, answers: Sequence[Answer], names: Sequence[str]) -> Table:
    variants = sweep.clusters[answers[0].combination.cluster]
    sizes = zip(variants.changes, zip(*(answer.recorded for answer in answers), strict=True), strict=True)
    rows: list[list[str | int | float]] = [
        [f"{size[0].nodes:,}", f"{change:+,}", size[0].gpus, *(_cell(each, sweep.target) for each in size)]
        for change, size in sizes
    ]
    notes = ["A tick marks those that meet the target."]
    if any(outcome.never_fit for answer in answers for outcome in answer.recorded):
        notes.append(_STAR)
    if variants.shape:
        notes.append(f"Each node that is added or removed has {clusters.describe(variants.shape)}.")
    return Table(
        title=f"95th percentile of waiting: {subject}",
        columns=["Nodes", "Change", "GPUs", *names],
        rows=rows,
        note=" ".join(notes),
    )


def _cell(outcome: Outcome, target: float) -> str:
    if outcome.never_fit:
        return f"{format_time(outcome.wait['p95'])} *"
    return format_time(outcome.p95) + (" ✓" if outcome.meets(target) else "")
