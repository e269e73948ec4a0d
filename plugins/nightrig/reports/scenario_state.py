"""One scenario's state: its failing checks, since when it is red, and any reason not to trust that it is green."""

import datetime
import itertools
from typing import Literal

from pydantic import BaseModel

from nightrig import plurals
from nightrig.reports.changes import Change
from nightrig.reports.flakiness import FlakyCheck
from nightrig.reports.record import KnownFailure, Status, check_name
from nightrig.reports.runs import Night, Run
from nightrig.reports.trends import Slowdown, Trend

STALE = datetime.timedelta(days=7)  # Where no schedule says when a run is due.
TIME = "%Y-%m-%d %H:%M %Z"

NoticeKind = Literal[
    "overdue", "interrupted", "not_applicable", "unreadable", "future", "stale", "expired", "task_failed", "warning"
]


class Notice(BaseModel):
    kind: NoticeKind
    text: str


class CheckStatus(BaseModel):
    """A check's status in the latest run that judged it."""

    check: str
    subject: str
    status: Status
    judged: datetime.datetime


class Failing(BaseModel):
    check: str
    subject: str
    since: datetime.datetime
    runs: int
    title: str
    status: Status
    summary: str
    likely: str
    known: KnownFailure | None
    is_expired: bool  # Whether `known` has run out since the latest run.
    first_failure: Run
    latest: Run
    last_pass: Run | None
    changes: list[Change]

    @property
    def name(self) -> str:
        return check_name(self.check, self.title, self.subject)

    @property
    def tone(self) -> Status:
        return Status.FAILED if self.is_expired else self.status


class Unchecked(BaseModel):
    """A subject, such as a node, to which no check is applicable."""

    subject: str
    nights: int
    reason: str
    last_checked: datetime.datetime | None

    @property
    def duration(self) -> str:
        return plurals.count(self.nights, "night")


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
    failing: list[Failing]
    checks: list[CheckStatus]
    unchecked: list[Unchecked]  # Those that have gone unchecked for longest come first.
    last_full_run: datetime.datetime | None
    overdue_since: datetime.datetime | None
    notices: list[Notice]
    nights: list[Night]
    flaky: list[FlakyCheck]
    measured_runs: list[datetime.datetime]
    measurements: list[Trend]
    slowdowns: list[Slowdown]

    @property
    def label(self) -> str:
        """The state in one word, which tells more kinds apart than `state`."""
        if self.state == "unknown" and self.overdue_since:
            return "overdue"
        return "known" if self.state == "green" and self.failing else self.state

    @property
    def failing_groups(self) -> list[list[Failing]]:
        """The failing checks, grouped by the runs between which they broke. The newest failures come first."""

        def interval(each: Failing) -> tuple[str, str, int]:
            return each.first_failure.stamp, each.last_pass.stamp if each.last_pass else "", each.runs

        ordered = sorted(self.failing, key=interval, reverse=True)
        return [list(group) for _, group in itertools.groupby(ordered, interval)]

    @property
    def slowdown_groups(self) -> list[list[Slowdown]]:
        """The slowdowns, grouped by the runs between which they began. The newest come first."""

        def interval(each: Slowdown) -> tuple[str, str, list[str]]:
            return each.first_slow.stamp, each.last_usual.stamp, each.caveats

        ordered = sorted(self.slowdowns, key=interval, reverse=True)
        return [list(group) for _, group in itertools.groupby(ordered, interval)]

    @property
    def is_red_beyond_its_checks(self) -> bool:
        """Whether the failing checks leave the latest red run unexplained, as when its preflight failed."""
        cause = self.latest.cause
        return bool(self.breakage and cause and all(each.name != cause.check for each in self.failing))
