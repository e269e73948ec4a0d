"""A scenario's measurements over its runs, and the slowdowns among them."""

import datetime
import zoneinfo
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from nightrig import measurements
from nightrig.measurements import Worse
from nightrig.reports import slowdown
from nightrig.reports.changes import Change
from nightrig.reports.entry import Entry
from nightrig.reports.history import Verdict
from nightrig.reports.runs import Run

NIGHTS = 60  # How far back a slowdown is judged. Nights without a run do not count.
_LATEST_RUNS = 20  # Before these, only each night's last run is read.
_CURRENT_RUNS = 3  # A measurement that none of the last runs has is no longer shown.

_Key = tuple[str, str, str, Worse]  # Name, subject, unit and direction.


class Trend(BaseModel):
    name: str
    subject: str
    unit: str
    worse: Worse
    latest: float
    measured: datetime.datetime  # When the run that has `latest` ended.
    median: float | None  # Of the recent runs, or of those before a slowdown.
    values: list[float | None]  # One for each of the scenario's `measured_runs`.

    @property
    def label(self) -> str:
        return measurements.label(self.name, self.subject)

    def amount(self, value: float) -> str:
        return measurements.amount(value, self.unit)


class Slowdown(Trend):
    median: float
    since: datetime.datetime
    runs: int
    first_slow: Run
    last_usual: Run
    caveats: list[str]  # Why the platform may not be to blame.
    changes: list[Change]

    @property
    def summary(self) -> str:
        ratio = f" ({self.latest / self.median:.2f}x)" if self.median > 0 and self.latest > 0 else ""
        return f"{self.amount(self.latest)}, against a median of {self.amount(self.median)}{ratio}"


class Sample(NamedTuple):
    """One full run."""

    ended: datetime.datetime
    is_red: bool
    entry: Entry


def choose(verdicts: Sequence[Verdict], zone: zoneinfo.ZoneInfo, nights: int) -> list[Verdict]:
    """Return the runs to read: the latest ones, and the last of each of so many nights."""
    dates: set[datetime.date] = set()
    chosen: list[Verdict] = []
    for verdict in reversed(verdicts):
        date = verdict.time.astimezone(zone).date()
        if date not in dates and len(dates) >= nights:
            break
        if date not in dates or len(chosen) < _LATEST_RUNS:
            chosen.append(verdict)
        dates.add(date)
    return chosen[::-1]


class Trends:
    """Judges the samples, which are the oldest first. Those from `first_date` are shown."""

    def __init__(self, samples: Sequence[Sample], first_date: datetime.date) -> None:
        self._samples = samples
        self._first_shown = sum(each.ended.date() < first_date for each in samples)
        self._comparable = _comparable(samples)
        self._series = _series(samples)

    @property
    def shown_runs(self) -> list[datetime.datetime]:
        return [each.ended for each in self._samples[self._first_shown :]] if self._series else []

    def judge(
        self, run_at: Callable[[int], Run], changes_between: Callable[[int, int], list[Change]]
    ) -> tuple[list[Trend], list[Slowdown]]:
        """Return every measurement, and those that have slowed down. The functions take indices of samples."""
        trends, slowdowns = [], []
        for (name, subject, unit, worse), values in self._series.items():
            judged = [index for index in self._comparable if values[index] is not None]
            judgement = slowdown.judge([values[index] or 0.0 for index in judged], worse, unit)
            last = next(index for index in reversed(range(len(values))) if values[index] is not None)
            trend = Trend(
                name=name,
                subject=subject,
                unit=unit,
                worse=worse,
                latest=values[last] or 0.0,
                measured=self._samples[last].ended,
                median=judgement.usual,
                values=values[self._first_shown :],
            )
            trends.append(trend)
            if judgement.since is not None and judged[-1] == last:
                usual, slow = judged[judgement.since - 1], judged[judgement.since :]
                slowdowns.append(
                    Slowdown(
                        **dict(trend),
                        since=self._samples[slow[0]].ended,
                        runs=len(slow),
                        first_slow=run_at(slow[0]),
                        last_usual=run_at(usual),
                        caveats=list(self._caveats(judged[: judgement.since], slow)),
                        changes=changes_between(usual, slow[0]),
                    )
                )
        return trends, slowdowns

    def _caveats(self, usual: Sequence[int], slow: Sequence[int]) -> Iterator[str]:
        params = [self._samples[index].entry.conditions.params for index in (*usual[-slowdown.MAX_BASELINE :], *slow)]
        names = {name for each in params for name in each}
        if differing := sorted(
            name for name in names if any(each.get(name) != params[-1].get(name) for each in params)
        ):
            yield f"The runs that are compared differ in their params: {', '.join(differing)}."
        if any(self._samples[index].is_red for index in slow):
            yield "Some or all of the slow runs failed."


def _comparable(samples: Sequence[Sample]) -> list[int]:
    """Return the indices to judge. A run with other params between two with the latest ones was an experiment."""
    nights = set(sorted({each.ended.date() for each in samples})[-NIGHTS:])
    params = {
        index: each.entry.conditions.params
        for index, each in enumerate(samples)
        if each.entry.measurements and each.ended.date() in nights
    }
    alike = [index for index, each in params.items() if each == params[max(params)]]
    return [index for index in params if index < alike[0]] + alike


def _series(samples: Sequence[Sample]) -> dict[_Key, list[float | None]]:
    """Return each current measurement's value in every sample."""
    tables = [{each[:3]: each[3] for each in sample.entry.measurements} for sample in samples]
    found: dict[_Key, list[float | None]] = {}
    for table in reversed([each for each in tables if each][-_CURRENT_RUNS:]):
        taken = {key[:2] for key in found}  # A change of unit begins a new series.
        for (name, unit, worse), subjects in table.items():
            by_run = [each.get((name, unit, worse), {}) for each in tables]
            for subject in subjects:
                if (name, subject) not in taken:
                    found[name, subject, unit, worse] = [each.get(subject) for each in by_run]
    return found
