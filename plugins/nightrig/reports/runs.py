"""Stored runs as the pages and `nightrig history` show them, one by one and night by night."""

import datetime
import zoneinfo
from collections import defaultdict

from pydantic import BaseModel

from nightrig.reports import history
from nightrig.reports.entry import Cause, Entry
from nightrig.reports.history import Listing, Verdict
from nightrig.reports.record import Status

_NOTES = {
    history.PARTIAL: "partial",
    history.KNOWN: "with known failures",
    history.EMPTY: "nothing was applicable",
    history.UNCOUNTED: "cleared later, and not counted",
}


class RunLink(BaseModel):
    """What is known of a run without reading its entry."""

    verdict: Status
    ended: datetime.datetime
    folder: str  # Under runs/<dag_id>/ in the storage.
    stamp: str  # Tells the attempts at one run apart.
    is_earlier_attempt: bool
    tags: list[str]

    @property
    def words(self) -> str:
        notes = [_NOTES[tag] for tag in self.tags if tag in _NOTES] + ["an earlier attempt"] * self.is_earlier_attempt
        return ", ".join([self.verdict.words, *notes])

    @property
    def tone(self) -> Status:
        """The status in whose colour it is shown."""
        if self.verdict is Status.PASSED and history.EMPTY in self.tags:
            return Status.NOT_APPLICABLE
        if self.verdict is Status.PASSED and history.KNOWN in self.tags:
            return Status.KNOWN_FAILURE
        return self.verdict


class Run(RunLink):
    run_id: str
    tally: str
    cause: Cause | None


class Night(BaseModel):
    """`verdict`, `folder` and `shown` are of the day's last run that was red or green, or else of its last."""

    date: datetime.date
    verdict: Status
    folder: str
    runs: int
    red_runs: int
    shown: RunLink
    all_runs: list[RunLink]


class Runs:
    """Describes the verdicts of one scenario, with times in `zone`."""

    def __init__(self, listing: Listing, zone: zoneinfo.ZoneInfo) -> None:
        self._listing, self._zone = listing, zone
        self._latest_attempts = listing.latest_attempts
        self._uncounted = set(listing.dated).difference(listing.counted)

    def link(self, verdict: Verdict) -> RunLink:
        return RunLink(
            verdict=verdict.status,
            ended=verdict.time.astimezone(self._zone).replace(microsecond=0),
            folder=verdict.folder,
            stamp=verdict.stamp,
            is_earlier_attempt=self._latest_attempts[verdict.folder] != verdict,
            tags=sorted({*verdict.tags, history.UNCOUNTED} if verdict in self._uncounted else verdict.tags),
        )

    def run(self, verdict: Verdict, entry: Entry) -> Run:
        return Run(**dict(self.link(verdict)), run_id=entry.run_id, tally=entry.tally, cause=entry.cause)

    def by_date(self, first_date: datetime.date = datetime.date.min) -> dict[datetime.date, list[Verdict]]:
        """Return the verdicts of each day from `first_date`. An attempt that does not count goes with its run."""
        first_attempts = {each.folder: each for each in reversed(self._listing.dated)}
        found = defaultdict(list)
        for each in self._listing.dated:
            date = (first_attempts[each.folder] if each in self._uncounted else each).time.astimezone(self._zone).date()
            if date >= first_date:
                found[date].append(each)
        return found

    def nights(self, first_date: datetime.date) -> list[Night]:
        nights = []
        for date, verdicts in sorted(self.by_date(first_date).items()):
            counted = [each for each in verdicts if each not in self._uncounted] or verdicts
            last = ([each for each in counted if each.is_green or each.is_red] or counted)[-1]
            nights.append(
                Night(
                    date=date,
                    verdict=last.status,
                    folder=last.folder,
                    runs=len(verdicts),
                    red_runs=sum(each.is_red for each in counted),
                    shown=self.link(last),
                    all_runs=list(map(self.link, verdicts)),
                )
            )
        return nights
