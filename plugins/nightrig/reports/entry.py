"""What the history keeps of one run."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat

from nightrig.measurements import Worse
from nightrig.reports.record import KnownFailure, Record, Schedule, Status, Step, Versions, check_name

FORMAT = 2

_MAX_CAUSE = 1000
_MAX_OTHERS = 5
_FORMAT_1_NAME = re.compile(r"(\S*) ?(.*?)(?: \[(.*)\])?", re.DOTALL)
_SELECTION_PARAM = "checks"

Statuses = dict[str, dict[str, Status]]  # By a check's id, and then by its subject.
# A name, a unit, a direction and the values by subject. The overview reads thousands, and a model is far slower.
Measured = tuple[str, str, Worse, dict[str, FiniteFloat]]


class Cause(BaseModel):
    """The first thing that went wrong."""

    check: str = ""
    summary: str = ""
    likely: str = ""

    @property
    def headline(self) -> str:
        return ": ".join(filter(None, [self.check, self.summary]))


class Failure(BaseModel):
    """Why one check failed for one subject."""

    check: str
    subject: str = ""
    summary: str = ""
    likely: str = ""
    known: KnownFailure | None = None


class Conditions(BaseModel):
    """The versions, params and manifests of a run. The overview compares them to show what changed."""

    server: str = ""
    kubernetes: str = ""
    images: dict[str, str] = {}
    kinds: dict[str, str] = {}
    params: dict[str, Any] = {}
    manifests: dict[str, str] = {}
    versions: Versions = {}


class Outcomes(BaseModel):
    """The part of an entry that says how each check ended. It is quick to parse by itself."""

    format: int
    statuses: Statuses = Field(default_factory=dict)
    checks: dict[str, Status] = Field(default_factory=dict, exclude=True)  # Format 1 has them by name instead.

    @property
    def by_check(self) -> Statuses:
        return self.statuses if self.format > 1 else _from_names(tuple(self.checks.items()))[0]


class Entry(Outcomes):
    """The content of one file of the history."""

    run_id: str
    tally: str = ""
    seconds: float = 0
    cause: Cause | None = None
    titles: dict[str, str] = {}
    failures: list[Failure] = []
    other_failures: list[Cause] = []  # Of tasks that serve no check, apart from `cause`.
    unchecked: dict[str, list[str]] = {}  # By reason, the subjects to which no check was applicable.
    conditions: Conditions = Conditions()
    measurements: list[Measured] = []
    schedule: Schedule | None = None
    warnings: list[str] = []
    problem: str = Field(default="", exclude=True)  # Why the file cannot be read, if so.

    @classmethod
    def of(cls, record: Record) -> "Entry":
        platform = record.platform
        statuses: Statuses = {}
        for check in record.checks:
            statuses.setdefault(check.id, {})[check.subject] = check.status
        return cls(
            format=FORMAT,
            run_id=record.run_id,
            tally=record.tally,
            seconds=round(record.ended - record.started, 1),
            cause=None if record.verdict is Status.PASSED else _cause(record),
            statuses=statuses,
            titles={check.id: check.title for check in record.checks},
            failures=list(_failures(record)),
            other_failures=[_cause_in(record, each) for each in record.problems[1:] if not each.check][:_MAX_OTHERS],
            unchecked=_unchecked(record),
            conditions=Conditions(
                server=platform.server,
                kubernetes=platform.kubernetes,
                images={each.name: ", ".join(each.images) for each in platform.controllers if each.images},
                kinds=platform.kinds,
                params=_params_without_selection(record),
                manifests={name: digest for step in record.steps for name, digest in step.manifests.items()},
                versions=record.versions,
            ),
            measurements=_measurements(record),
            schedule=record.schedule,
            warnings=record.warnings,
        )

    @classmethod
    def parse(cls, content: bytes) -> "Entry":
        """Return the entry. If it cannot be parsed, return one that says so, which lets the others be shown."""
        with contextlib.suppress(ValueError):  # This is the quick way, and the rest tells what is wrong.
            if (found := cls.model_validate_json(content)).format <= FORMAT:
                return found
        try:
            fields = json.loads(content)
            if fields["format"] <= FORMAT:
                return cls.model_validate(fields)
            return cls.unreadable("This entry is from a later nightrig. Upgrade to read it.")
        except (ValueError, KeyError, TypeError):
            return cls.unreadable("This entry of the history is damaged. The run's report may still be whole.")

    @classmethod
    def unreadable(cls, problem: str) -> "Entry":
        return cls(format=FORMAT, run_id="", cause=Cause(summary=problem), problem=problem)

    @property
    def results(self) -> dict[tuple[str, str], Status]:
        """The statuses by check and subject."""
        return {(check, each): status for check, subjects in self.by_check.items() for each, status in subjects.items()}

    @property
    def is_complete(self) -> bool:
        """Whether the run reached every check."""
        return not self.problem and all(status.is_judged for status in self.results.values())

    def title(self, check: str) -> str:
        return (self.titles if self.format > 1 else _from_names(tuple(self.checks.items()))[1]).get(check, "")

    def failure(self, check: str, subject: str) -> Failure:
        """Return why a check failed. Format 1 knows that only of a run's first failure."""
        blank = Failure(check=check, subject=subject)
        if self.format == 1 and self.cause and self.cause.check == check_name(check, self.title(check), subject):
            return blank.model_copy(update={"summary": self.cause.summary, "likely": self.cause.likely})
        return next((each for each in self.failures if (each.check, each.subject) == (check, subject)), blank)


@functools.lru_cache(maxsize=256)
def _from_names(checks: tuple[tuple[str, Status], ...]) -> tuple[Statuses, dict[str, str]]:
    """Return the statuses and the titles in format 1's names, which read "ID title [subject]"."""
    statuses: Statuses = {}
    titles = {}
    for name, status in checks:
        if parts := _FORMAT_1_NAME.fullmatch(name):
            statuses.setdefault(parts[1], {})[parts[3] or ""] = status
            titles[parts[1]] = parts[2]
    return statuses, titles


def _failures(record: Record) -> Iterator[Failure]:
    for check in record.checks:
        if check.status.is_failure:
            steps = sorted(record.steps_of(check), key=lambda step: step.ended)
            causes = next((step.causes for step in steps if step.status is check.status), [])
            yield Failure(
                check=check.id,
                subject=check.subject,
                summary=check.summary[:_MAX_CAUSE],
                likely="".join(causes[:1])[:_MAX_CAUSE],
                known=check.known,
            )


def _unchecked(record: Record) -> dict[str, list[str]]:
    checked = {check.subject for check in record.checks if check.status is Status.PASSED or check.status.is_failure}
    reasons = {each.subject: each.summary for each in reversed(record.checks) if each.status is Status.NOT_APPLICABLE}
    found: dict[str, list[str]] = {}
    for subject in sorted(reasons.keys() - checked - {""}):
        found.setdefault(reasons[subject][:_MAX_CAUSE], []).append(subject)
    return found


def _measurements(record: Record) -> list[Measured]:
    found: dict[tuple[str, str, Worse], dict[str, float]] = {}
    for each in record.measurements:
        found.setdefault((each.name, each.unit, each.worse), {})[each.subject] = each.value
    return [(*key, values) for key, values in found.items()]


def _cause_in(record: Record, step: Step) -> Cause:
    likely = "".join(step.causes[:1])
    return Cause(check=record.heading(step), summary=step.summary[:_MAX_CAUSE], likely=likely[:_MAX_CAUSE])


def _cause(record: Record) -> Cause:
    if record.problems:
        return _cause_in(record, record.problems[0])
    not_run = next((each for each in record.checks if each.status is Status.NOT_RUN and not each.is_blocked), None)
    if not_run:
        return Cause(check=not_run.name, summary=f"Not run. {not_run.summary}".strip())
    return Cause(summary=record.tally)


def _params_without_selection(record: Record) -> dict[str, Any]:
    """Leave out the param that selects checks. An author's own param of that name holds other things than their ids."""
    value = record.params.get(_SELECTION_PARAM) or []
    names = value if isinstance(value, list) else str(value).split(",")
    is_selection = {str(each).strip().lower() for each in names} <= {"", *(each.id.lower() for each in record.checks)}
    return {name: each for name, each in record.params.items() if not (is_selection and name == _SELECTION_PARAM)}
