"""Work out a scenario's state from its history."""

import contextlib
import datetime
import functools
import itertools
import zoneinfo
from collections.abc import Iterator

from nightrig.errors import SetupError
from nightrig.reports import (
    changes,
    check_history,
    flakiness,
    history,
    known_failures,
    known_failures_file,
    overdue,
    trends,
)
from nightrig.reports.changes import Change
from nightrig.reports.check_state import CheckState, UncheckedState
from nightrig.reports.entry import Entry
from nightrig.reports.history import Listing, Streak, Verdict
from nightrig.reports.record import Status
from nightrig.reports.runs import Run, Runs
from nightrig.reports.scenario_state import STALE, TIME, Breakage, CheckStatus, Failing, Notice, Scenario, Unchecked
from nightrig.reports.trends import Slowdown, Trend

_MAX_RECENT_RUNS = 100  # For flakiness.
_RUNS_FOR_SCHEDULE = 10
_MIN_INTERRUPTIONS = 2


def load(dag_id: str, first_date: datetime.date, zone: zoneinfo.ZoneInfo) -> Scenario | None:
    """Return a scenario with its nights from `first_date`, or None if it has no runs."""
    listing = history.listing_of(dag_id)
    return _Reader(dag_id, listing, zone).scenario(first_date) if listing.dated or listing.future else None


class _Reader:
    """Builds a `Scenario`, and reads each entry that it needs once."""

    def __init__(self, dag_id: str, listing: Listing, zone: zoneinfo.ZoneInfo) -> None:
        self._dag_id, self._listing, self._zone = dag_id, listing, zone
        self._verdicts = listing.counted
        self._now = datetime.datetime.now(zone)
        self._runs = Runs(listing, zone)
        self._entries: dict[Verdict, Entry] = {}
        self._changes: dict[tuple[Verdict, Verdict], list[Change]] = {}

    def scenario(self, first_date: datetime.date) -> Scenario:
        verdicts, streak = self._verdicts, Streak.of(self._verdicts)
        midnight = datetime.datetime.combine(first_date, datetime.time(), self._zone)
        recent = [each for each in verdicts[-_MAX_RECENT_RUNS:] if each.time >= midnight]
        self._entries = history.read(list({*recent, *verdicts[-_RUNS_FOR_SCHEDULE:], *streak.key_runs}))
        measured_runs, measurements, slowdowns = self._trends(first_date)
        states = check_history.states_of(verdicts, self._entries)
        failing = [self._failing(*each) for each in states.failing()]
        full = next((each for each in reversed(verdicts) if _is_full(each)), None)
        due, notices = self._overdue(full)
        notices += [*self._doubts(full), *_expiries(failing)]
        others = self._entry(streak.reds[-1]).other_failures if streak.reds else []
        notices += [Notice(kind="task_failed", text=f"Another task failed too. {each.headline}") for each in others]
        breakage = self._breakage(streak) or _breakage_by_expiry(failing)
        is_trusted = streak.last_green and full and not self._entry(full).problem
        is_green = is_trusted and not any(each.kind in ("overdue", "interrupted", "not_applicable") for each in notices)
        latest = (streak.reds[-1:] or ([full] if full else []) or self._listing.dated or self._listing.future)[-1]
        return Scenario(
            dag_id=self._dag_id,
            state="red" if breakage else "green" if is_green else "unknown",
            latest=self._run(latest),
            breakage=breakage,
            failing=failing,
            checks=[
                CheckStatus(
                    check=check, subject=subject, status=state.status, judged=self._time(verdicts[state.latest])
                )
                for check, subject, state in states.current()
            ],
            unchecked=sorted(map(self._unchecked, states.unchecked()), key=lambda each: (-each.nights, each.subject)),
            last_full_run=self._time(self._first_attempt(full)) if full else None,
            overdue_since=due,
            notices=[*notices, *self._faults(), *self._warnings(full)],
            nights=self._runs.nights(first_date),
            flaky=flakiness.flaky_checks(self._entries[each] for each in recent),
            measured_runs=measured_runs,
            measurements=measurements,
            slowdowns=slowdowns,
        )

    def _trends(self, first_date: datetime.date) -> tuple[list[datetime.datetime], list[Trend], list[Slowdown]]:
        full = list({each.folder: each for each in self._verdicts if _is_full(each)}.values())  # The last attempts.
        nights = max(trends.NIGHTS, (self._now.date() - first_date).days + 1)
        chosen = trends.choose(full, self._zone, nights)
        self._entries |= history.read([each for each in chosen if each not in self._entries])
        samples = [trends.Sample(self._time(each), each.is_red, self._entries[each]) for each in chosen]
        found = trends.Trends(samples, first_date)
        measurements, slowdowns = found.judge(
            functools.cache(lambda index: self._run(chosen[index])),
            lambda before, after: self._changes_between(chosen[before], chosen[after]),
        )
        return found.shown_runs, measurements, slowdowns

    def _entry(self, verdict: Verdict) -> Entry:
        if verdict not in self._entries:
            self._entries |= history.read([verdict])
        return self._entries[verdict]

    def _run(self, verdict: Verdict) -> Run:
        return self._runs.run(verdict, self._entry(verdict))

    def _time(self, verdict: Verdict) -> datetime.datetime:
        return verdict.time.astimezone(self._zone).replace(microsecond=0)

    def _first_attempt(self, verdict: Verdict) -> Verdict:
        return next(each for each in self._verdicts if each.folder == verdict.folder)

    def _changes_between(self, before: Verdict | None, after: Verdict) -> list[Change]:
        if before is None:
            return []
        if (before, after) not in self._changes:
            entries = {each: self._entry(each) for each in (before, after)}
            self._changes[before, after] = changes.between(before, after, entries)
        return self._changes[before, after]

    def _breakage(self, streak: Streak) -> Breakage | None:
        if not streak.reds:
            return None
        return Breakage(
            first_red=self._run(streak.reds[0]),
            last_green=self._run(streak.last_green) if streak.last_green else None,
            red_runs=len({each.folder for each in streak.reds}),
            changes=self._changes_between(streak.last_green, streak.reds[0]),
        )

    def _failing(self, check: str, subject: str, state: CheckState) -> Failing:
        first, latest = self._verdicts[state.first_failure or 0], self._verdicts[state.latest]
        last_pass = None if state.last_pass is None else self._verdicts[state.last_pass]
        failure = self._entry(latest).failure(check, subject)
        known, today = failure.known, self._now.date()
        if known and known.until < today:
            with contextlib.suppress(SetupError):  # The date may have been moved since the run.
                listed = known_failures.for_dag(known_failures_file.read(), self._dag_id)
                known = known_failures.covering([known, *listed], check, subject)
        return Failing(
            check=check,
            subject=subject,
            since=self._time(first),
            runs=state.failed_runs,
            title=self._entry(latest).title(check),
            status=state.status,
            summary=failure.summary,
            likely=failure.likely,
            known=known,
            is_expired=bool(known and known.until < today),
            first_failure=self._run(first),
            latest=self._run(latest),
            last_pass=self._run(last_pass) if last_pass else None,
            changes=self._changes_between(last_pass, first),
        )

    def _unchecked(self, state: UncheckedState) -> Unchecked:
        """Count the nights up to the latest run, also those without a run."""
        latest = self._verdicts[state.latest]
        checked = None if state.last_checked is None else self._time(self._verdicts[state.last_checked])
        days = (self._time(latest).date() - (checked or self._time(self._verdicts[state.first])).date()).days
        reasons = (reason for reason, subjects in self._entry(latest).unchecked.items() if state.subject in subjects)
        nights = max(1, days) if checked else days + 1
        return Unchecked(subject=state.subject, nights=nights, reason=next(reasons, ""), last_checked=checked)

    def _overdue(self, full: Verdict | None) -> tuple[datetime.datetime | None, list[Notice]]:
        """Return when a run that did not come was due, and what to say. Clearing a run does not make it newer."""
        if not self._verdicts:
            return None, []
        last = self._first_attempt(full) if full else self._verdicts[0]
        since = f"The last full run ended {self._time(last):{TIME}}." if full else "No full run has ended."
        schedule = overdue.schedule_of(self._dag_id, list(map(self._entry, self._verdicts[-_RUNS_FOR_SCHEDULE:])))
        if schedule is None and self._now - last.time > STALE:
            return None, [Notice(kind="stale", text=f"Its result is {(self._now - last.time).days} days old. {since}")]
        if not (schedule and (due := overdue.missed_run(schedule, last.time, self._entry(last).seconds, self._now))):
            return None, []
        due = due.astimezone(self._zone).replace(microsecond=0)
        return due, [Notice(kind="overdue", text=f"It is overdue: a run was due {due:{TIME}}. {since}")]

    def _doubts(self, full: Verdict | None) -> Iterator[Notice]:
        """Yield the reasons why the latest runs show nothing of the platform."""
        after = itertools.takewhile(lambda each: each != full, reversed(self._verdicts))
        count = sum(each.status is Status.INTERRUPTED and history.PARTIAL not in each.tags for each in after)
        if count >= _MIN_INTERRUPTIONS:
            yield Notice(kind="interrupted", text=f"Its last {count} runs were interrupted.")
        if full and (history.EMPTY in full.tags or set(self._entry(full).results.values()) == {Status.NOT_APPLICABLE}):
            yield Notice(kind="not_applicable", text="Nothing was applicable in its last run, so nothing was checked.")

    def _faults(self) -> Iterator[Notice]:
        """Yield what is wrong with the history itself."""
        folder = f"history/{self._dag_id}"
        if future := self._listing.future:
            text = (
                f"A run ({future[-1].status.words}) is dated in the future, {self._time(future[-1]):{TIME}}, and is "
                f"not counted. Correct the clock of the machine that ran it, and remove {folder}/{future[-1].name}."
            )
            yield Notice(kind="future", text=text)
        problems = dict.fromkeys(self._listing.misnamed, "Its name holds no real date.")
        problems |= {each.name: entry.problem for each, entry in self._entries.items() if entry.problem}
        if problems:
            name, more = max(problems), f" The same goes for {len(problems) - 1} more." * (len(problems) > 1)
            yield Notice(kind="unreadable", text=f"{folder}/{name} cannot be read. {problems[name]}{more}")

    def _warnings(self, full: Verdict | None) -> Iterator[Notice]:
        latest = [*filter(None, [full]), *self._verdicts[-1:]]
        for text in dict.fromkeys(text for each in latest for text in self._entry(each).warnings):
            yield Notice(kind="warning", text=text)


def _is_full(verdict: Verdict) -> bool:
    return verdict.status is not Status.INTERRUPTED and history.PARTIAL not in verdict.tags


def _expiries(failing: list[Failing]) -> Iterator[Notice]:
    for each in failing:
        if each.known and each.is_expired:
            yield Notice(kind="expired", text=f"The known failure of {each.name} expired on {each.known.until}.")


def _breakage_by_expiry(failing: list[Failing]) -> Breakage | None:
    """Return the breakage of a scenario whose last run was green only by an entry that has since expired."""
    if not (first := next((each for each in failing if each.is_expired), None)):
        return None
    return Breakage(
        first_red=first.first_failure, last_green=first.last_pass, red_runs=first.runs, changes=first.changes
    )
