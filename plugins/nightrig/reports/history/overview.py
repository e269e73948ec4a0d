"""Scenarios by nights. The page, the terminal and `nightrig history --json` all show this one model."""

import datetime
import zoneinfo
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel

from nightrig.reports.history import changes, flakiness, ledger
from nightrig.reports.history.changes import Change
from nightrig.reports.history.entry import Cause, Entry
from nightrig.reports.history.flakiness import FlakyCheck
from nightrig.reports.history.ledger import Verdict
from nightrig.reports.record import Status
from nightrig.settings import Settings

FORMAT = 1
NIGHTS, MOST_NIGHTS = 30, 366

_MOST_RUNS_FOR_FLAKINESS = 100


class Run(BaseModel):
    run_id: str
    verdict: Status
    ended: datetime.datetime
    tally: str
    cause: Cause | None
    folder: str  # Under runs/<dag_id>/ in the storage.


class Night(BaseModel):
    """`verdict` and `folder` are those of the day's last run."""

    date: datetime.date
    verdict: Status
    folder: str
    runs: int
    red_runs: int


class Breakage(BaseModel):
    first_red: Run
    last_green: Run | None
    red_runs: int
    changes: list[Change]


class Scenario(BaseModel):
    dag_id: str
    state: Literal["red", "green", "unknown"]
    latest: Run
    breakage: Breakage | None
    nights: list[Night]
    flaky: list[FlakyCheck]


class Overview(BaseModel):
    format: int = FORMAT
    timezone: str
    dates: list[datetime.date]
    scenarios: list[Scenario]

    @property
    def red(self) -> list[Scenario]:
        return [each for each in self.scenarios if each.breakage]

    @property
    def headline(self) -> str:
        red, total = len(self.red), len(self.scenarios)
        if red:
            return f"{red} of {total} scenario{'s' * (total > 1)} {'are' if red > 1 else 'is'} red"
        if not total:
            return "No runs yet"
        return "All green" if all(each.state == "green" for each in self.scenarios) else "Nothing is red"


class Streak(NamedTuple):
    """The red verdicts since the last green one."""

    last_green: Verdict | None
    reds: list[Verdict]

    @classmethod
    def of(cls, verdicts: Sequence[Verdict]) -> "Streak":
        green = next((index for index in reversed(range(len(verdicts))) if verdicts[index].is_green), -1)
        return cls(verdicts[green] if green >= 0 else None, [each for each in verdicts[green + 1 :] if each.is_red])

    @property
    def landmarks(self) -> list[Verdict]:
        """The runs to compare, and the latest red one."""
        return [*filter(None, [self.last_green]), *self.reds[:1], *self.reds[-1:]]


def load(dag_ids: Iterable[str], nights: int = NIGHTS) -> Overview:
    zone = Settings().timezone
    today = datetime.datetime.now(zone).date()
    dates = [today - datetime.timedelta(days=back) for back in reversed(range(nights))]
    histories = filter(None, map(ledger.verdicts_of, dag_ids))
    scenarios = [_scenario(verdicts, dates[0], zone) for verdicts in histories]
    return Overview(
        timezone=zone.key, dates=dates, scenarios=sorted(scenarios, key=lambda each: (not each.breakage, each.dag_id))
    )


def breakage_of(streak: Streak) -> Breakage | None:
    if not streak.reds:
        return None
    green, red = streak.last_green, streak.reds[0]
    entries, zone = ledger.read(streak.landmarks), Settings().timezone
    comparable = green and entries[green].run_id and entries[red].run_id
    return Breakage(
        first_red=_run(red, entries[red], zone),
        last_green=_run(green, entries[green], zone) if green else None,
        red_runs=len(streak.reds),
        changes=changes.between(entries[green].conditions, entries[red].conditions) if green and comparable else [],
    )


def _scenario(verdicts: Sequence[Verdict], first_date: datetime.date, zone: zoneinfo.ZoneInfo) -> Scenario:
    streak = Streak.of(verdicts)
    latest = (streak.landmarks or verdicts)[-1]
    midnight = datetime.datetime.combine(first_date, datetime.time(), zone)
    shown = [each for each in verdicts if each.time >= midnight]
    recent = shown[-_MOST_RUNS_FOR_FLAKINESS:]
    entries = ledger.read([*recent, latest])
    return Scenario(
        dag_id=latest.dag_id,
        state="red" if streak.reds else "green" if streak.last_green else "unknown",
        latest=_run(latest, entries[latest], zone),
        breakage=breakage_of(streak),
        nights=_nights(shown, zone),
        flaky=flakiness.among(entries[each].checks for each in recent),
    )


def _nights(verdicts: Iterable[Verdict], zone: zoneinfo.ZoneInfo) -> list[Night]:
    by_date = defaultdict(list)
    for each in verdicts:
        by_date[each.time.astimezone(zone).date()].append(each)
    nights = []
    for date, runs in by_date.items():
        last = ([each for each in runs if each.is_green or each.is_red] or runs)[-1]
        red_runs = sum(each.is_red for each in runs)
        nights.append(Night(date=date, verdict=last.status, folder=last.folder, runs=len(runs), red_runs=red_runs))
    return nights


def _run(verdict: Verdict, entry: Entry, zone: zoneinfo.ZoneInfo) -> Run:
    return Run(
        run_id=entry.run_id,
        verdict=verdict.status,
        ended=verdict.time.astimezone(zone).replace(microsecond=0),
        tally=entry.tally,
        cause=entry.cause,
        folder=verdict.folder,
    )
