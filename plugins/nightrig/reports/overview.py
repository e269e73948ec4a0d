"""Scenarios by nights: since when each is red, what changed, and which checks are flaky.

The page, the terminal and `nightrig history --json` all show this one model.
"""

import datetime
import itertools
import json
import zoneinfo
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, computed_field

from nightrig.reports import history
from nightrig.reports.history import Cause, Conditions, Entry, Streak, Verdict
from nightrig.reports.record import Status
from nightrig.settings import Settings

FORMAT = 1
NIGHTS, MAX_NIGHTS = 30, 366

_MAX_RUNS_FOR_FLAKINESS = 100
_MIN_FLIPS = 2  # One flip is a breakage or a repair.
_ABSENT = "(none)"


class Change(BaseModel):
    what: str
    name: str = ""
    before: str
    after: str

    @property
    def title(self) -> str:
        return f"{self.what} {self.name}".strip()


class FlakyCheck(BaseModel):
    check: str
    outcomes: list[bool]  # Whether it passed, the oldest first.

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pass_rate(self) -> float:
        return sum(self.outcomes) / len(self.outcomes)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flips(self) -> int:
        return sum(one != other for one, other in itertools.pairwise(self.outcomes))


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


def load(dag_ids: Iterable[str], nights: int = NIGHTS) -> Overview:
    zone = Settings().timezone
    today = datetime.datetime.now(zone).date()
    dates = [today - datetime.timedelta(days=back) for back in reversed(range(nights))]
    histories = filter(None, map(history.verdicts_of, dag_ids))
    scenarios = [_scenario(verdicts, dates[0], zone) for verdicts in histories]
    return Overview(
        timezone=zone.key, dates=dates, scenarios=sorted(scenarios, key=lambda each: (not each.breakage, each.dag_id))
    )


def breakage_of(streak: Streak) -> Breakage | None:
    if not streak.reds:
        return None
    green, red = streak.last_green, streak.reds[0]
    entries, zone = history.read(streak.key_runs), Settings().timezone
    comparable = green and entries[green].run_id and entries[red].run_id
    return Breakage(
        first_red=_run(red, entries[red], zone),
        last_green=_run(green, entries[green], zone) if green else None,
        red_runs=len(streak.reds),
        changes=_changes(entries[green].conditions, entries[red].conditions) if green and comparable else [],
    )


def _scenario(verdicts: Sequence[Verdict], first_date: datetime.date, zone: zoneinfo.ZoneInfo) -> Scenario:
    streak = Streak.of(verdicts)
    latest = (streak.key_runs or verdicts)[-1]
    midnight = datetime.datetime.combine(first_date, datetime.time(), zone)
    shown = [each for each in verdicts if each.time >= midnight]
    recent = shown[-_MAX_RUNS_FOR_FLAKINESS:]
    entries = history.read([*recent, latest])
    return Scenario(
        dag_id=latest.dag_id,
        state="red" if streak.reds else "green" if streak.last_green else "unknown",
        latest=_run(latest, entries[latest], zone),
        breakage=breakage_of(streak),
        nights=_nights(shown, zone),
        flaky=_flaky_checks(entries[each].checks for each in recent),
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


def _changes(green: Conditions, red: Conditions) -> list[Change]:
    """Return what differs between two runs, leaving out what the red one did not get far enough to see."""
    changes: list[Change] = []
    if red.kubernetes:
        changes += _differences("API server", {"": green.server}, {"": red.server})
        changes += _differences("Kubernetes", {"": green.kubernetes}, {"": red.kubernetes})
        changes += _differences("CRD", green.kinds, red.kinds)
    if red.kubernetes and (red.kinds or not green.kinds):  # Preflight stops at a missing kind.
        changes += _differences("Operator", green.images, red.images)
    changes += _differences("Param", _as_text(green.params), _as_text(red.params))
    submitted = {name: digest for name, digest in green.manifests.items() if name in red.manifests}
    return [*changes, *_differences("Manifest", submitted, red.manifests)]


def _differences(what: str, before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[Change]:
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            yield Change(what=what, name=name, before=before.get(name) or _ABSENT, after=after.get(name) or _ABSENT)


def _as_text(params: Mapping[str, object]) -> dict[str, str]:
    return {name: json.dumps(value, sort_keys=True, ensure_ascii=False) for name, value in params.items()}


def _flaky_checks(runs: Iterable[Mapping[str, Status]]) -> list[FlakyCheck]:
    """Return the checks that keep flipping, the worst first. A run in which a check did not run is ignored."""
    outcomes = defaultdict(list)
    for checks in runs:
        for name, status in checks.items():
            if status in (Status.PASSED, Status.FAILED, Status.ERROR):
                outcomes[name].append(status is Status.PASSED)
    judged = (FlakyCheck(check=name, outcomes=each) for name, each in outcomes.items())
    return sorted((each for each in judged if each.flips >= _MIN_FLIPS), key=lambda each: (-each.flips, each.check))
