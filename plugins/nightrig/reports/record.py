"""The run record: all that is known of one run. docs/results.md describes the format."""

import datetime
import json
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, field_serializer

from nightrig.errors import NightrigError, SetupError
from nightrig.kube.evidence import Controller, Evidence, shorten_middle
from nightrig.kube.waits.spec import Observation
from nightrig.measurements import Measurement
from nightrig.reports.exhibits import Exhibit

FORMAT = 2

_MAX_TEXT = 4000
_MAX_CAUSES = 10
_MAX_OBSERVATIONS = 200
_MAX_OBSERVATION_TEXT = 400

Versions = dict[str, dict[str, list[str]]]  # By component and then by version, the subjects that have it.


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    INTERRUPTED = "interrupted"
    NOT_RUN = "not_run"
    NOT_APPLICABLE = "not_applicable"
    NOT_SELECTED = "not_selected"
    KNOWN_FAILURE = "known_failure"

    @property
    def words(self) -> str:
        return self.replace("_", " ")

    @property
    def is_problem(self) -> bool:
        """Whether something went wrong here. "Not run" only follows from a problem elsewhere."""
        return self in (Status.FAILED, Status.ERROR, Status.INTERRUPTED)

    @property
    def is_failure(self) -> bool:
        """Whether a check ran to its end and did not pass, be that known or not."""
        return self in _FAILURES

    @property
    def is_judged(self) -> bool:
        return self.is_failure or self in (Status.PASSED, Status.NOT_APPLICABLE)


_FAILURES = frozenset({Status.FAILED, Status.ERROR, Status.KNOWN_FAILURE})


def check_label(check: str, subject: str) -> str:
    return f"{check} [{subject}]" if subject else check


def first_names(names: Sequence[str], limit: int = 5) -> str:
    """Return the names with commas, or the first few and the number of the others."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if names[limit:] else "")


def check_name(check: str, title: str, subject: str) -> str:
    return check_label(f"{check} {title}", subject)


class KnownFailure(BaseModel):
    """A failure that does not turn a run red, up to and including the day `until`."""

    scenario: str
    check: str
    subject: str = ""  # Empty for every subject.
    reason: str
    until: datetime.date

    @property
    def name(self) -> str:
        return check_label(self.check, self.subject)

    @property
    def term(self) -> str:
        """How long it lasts, in words that follow "known"."""
        return "in these versions" if self.until == datetime.date.max else f"until {self.until}"

    def covers(self, check: str, subject: str) -> bool:
        return self.check.casefold() == check.casefold() and self.subject in ("", subject)


class Step(BaseModel):
    """What one task did. Times are seconds since the epoch. Long texts are shortened when it is serialized."""

    task_id: str
    map_index: int = -1
    check: str = ""
    subject: str = ""
    status: Status = Status.PASSED
    summary: str = ""
    expected: str = ""
    last_seen: str = ""
    causes: list[str] = []
    started: float = 0
    ended: float = 0
    timeline: list[Observation] = []
    exhibits: list[Exhibit] = []
    manifests: dict[str, str] = {}  # A digest of each object that it submitted.
    workload_seconds: dict[str, float] = {}  # The cluster's time for each workload that it waited for.
    known: KnownFailure | None = None  # Set with the status "known failure".
    is_blocked: bool = False  # It did not run only because of a known failure.
    blocked_by: str = ""  # In a survey, the check that failed for the same subject, so that this one did not run.

    @field_serializer("summary", "expected", "last_seen")
    def _bounded_text(self, text: str) -> str:
        return shorten_middle(text, _MAX_TEXT)

    @field_serializer("causes")
    def _bounded_causes(self, causes: list[str]) -> list[str]:
        return [shorten_middle(each, _MAX_TEXT) for each in causes[:_MAX_CAUSES]]

    @field_serializer("timeline")
    def _bounded_timeline(self, timeline: list[Observation]) -> list[Observation]:
        latest = sorted(timeline, key=lambda each: each.time)[-_MAX_OBSERVATIONS:]
        return [each.model_copy(update={"text": shorten_middle(each.text, _MAX_OBSERVATION_TEXT)}) for each in latest]

    def end_with(self, status: Status, error: NightrigError) -> None:
        self.status, self.summary = status, str(error)
        self.expected, self.last_seen, self.causes = error.expected, error.last_seen, error.causes
        self.exhibits = [*self.exhibits, *error.exhibits]

    @property
    def explanation(self) -> list[str]:
        """The lines that follow the summary in plain text."""
        parts = [("Expected", self.expected), ("Last seen", self.last_seen)]
        parts += [("Likely cause", cause) for cause in self.causes]
        return [f"{label}: {text}" for label, text in parts if text]


class Check(BaseModel):
    """One check for one subject."""

    id: str
    title: str
    subject: str = ""
    status: Status
    summary: str = ""
    seconds: float = 0  # The longer of `task_seconds` and the cluster's time for a workload that it waited for.
    task_seconds: float | None = None  # Format 1 has this as `seconds`.
    known: KnownFailure | None = None
    is_blocked: bool = False

    @property
    def name(self) -> str:
        return check_name(self.id, self.title, self.subject)


class Platform(BaseModel):
    """The cluster and the controllers that the run tested."""

    server: str = ""
    kubernetes: str = ""
    kinds: dict[str, str] = {}  # The apiVersion in which each kind that the scenario needs is served.
    controllers: list[Controller] = []


class Schedule(BaseModel):
    """When the scenario runs by itself: by `cron`, every so many `seconds`, or with neither, never."""

    cron: str = ""
    timezone: str = "UTC"
    seconds: float = 0
    is_of_profile: bool = False


class EarlierAttempt(BaseModel):
    """The result of the same run before it was cleared. Its files are in `attempts/<stamp>/` in the run's folder."""

    stamp: str
    verdict: Status | None  # None if its record cannot be read.


class Record(BaseModel):
    format: int = FORMAT
    dag_id: str
    run_id: str
    description: str = ""
    started: float
    ended: float
    verdict: Status
    params: dict[str, Any] = {}
    namespace: str = ""
    checks: list[Check] = []
    steps: list[Step] = []
    measurements: list[Measurement] = []
    platform: Platform = Platform()
    versions: Versions = {}
    evidence: Evidence = Evidence()
    manifests: dict[str, str] = {}  # The redacted text for each digest in the steps.
    schedule: Schedule | None = None
    warnings: list[str] = []  # What people should know, though it does not change the verdict.
    report_url: str = ""  # In Airflow.
    earlier_attempts: list[EarlierAttempt] = []
    is_refused: bool = False  # Its input was wrong, so it gets no entry in the history.
    is_uncounted: bool = False  # It was cleared, and says nothing of the platform today.

    @property
    def problems(self) -> list[Step]:
        """The steps that went wrong, the earliest first."""
        return sorted((each for each in self.steps if each.status.is_problem), key=lambda step: step.ended)

    @property
    def is_partial(self) -> bool:
        """Whether the run was asked for only some of its checks."""
        return any(check.status is Status.NOT_SELECTED for check in self.checks)

    @property
    def known_failures(self) -> list[Step]:
        return sorted((each for each in self.steps if each.known), key=lambda step: step.ended)

    @property
    def nothing_was_applicable(self) -> bool:
        """Whether the run passed without checking anything but its own cleanup."""
        of_cleanup = {step.check for step in self.steps if step.task_id == "cleanup"}
        statuses = {check.status for check in self.checks if check.id not in of_cleanup} - {Status.NOT_SELECTED}
        return self.verdict is Status.PASSED and statuses == {Status.NOT_APPLICABLE}

    @property
    def measurements_by_name(self) -> dict[str, list[Measurement]]:
        found: dict[str, list[Measurement]] = {}
        for each in self.measurements:
            found.setdefault(each.name, []).append(each)
        return found

    @property
    def tally(self) -> str:
        """The number of checks with each status, as in "3 passed, 1 failed"."""
        counts = {status: sum(check.status is status for check in self.checks) for status in Status}
        return ", ".join(f"{count} {status.words}" for status, count in counts.items() if count) or "no checks ran"

    def steps_of(self, check: Check) -> list[Step]:
        return [each for each in self.steps if (each.check, each.subject) == (check.id, check.subject)]

    def heading(self, step: Step) -> str:
        """Return the name of the check that a step serves, or else of its task."""
        served = [each.name for each in self.checks if (each.id, each.subject) == (step.check, step.subject)]
        return served[0] if served else step.task_id + (f" [{step.subject}]" if step.map_index >= 0 else "")


def parse(content: bytes, source: str) -> Record:
    """Return the record in a `record.json`. An error names `source`."""
    try:
        fields = json.loads(content)
        if fields["format"] > FORMAT:
            raise SetupError(f"{source} has format {fields['format']}, from a later nightrig. Upgrade to read it.")
        return Record.model_validate(fields)
    except (ValueError, KeyError, TypeError):
        raise SetupError(f"{source} is not a run record. Restore it or remove it.") from None
