"""All that is known of one rehearsal. docs/upgrades.md describes the format."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, computed_field

from nightrig import measurements
from nightrig.rehearsal.crds import CrdChange
from nightrig.rehearsal.roles import RoleChange
from nightrig.reports.record import Status, check_name

FORMAT = 1

Side = Literal["from", "to"]


class Explained(BaseModel):
    """A result, and for a failure what was expected, what was seen and why."""

    summary: str = ""
    expected: str = ""
    last_seen: str = ""
    causes: list[str] = []
    permissions: list[str] = []  # Which version grants each permission that a cause quotes as forbidden.

    @property
    def explanation(self) -> list[tuple[str, str]]:
        parts = [("Expected", self.expected), ("Last seen", self.last_seen)]
        parts += [("Likely cause", each) for each in self.causes] + [("Roles", each) for each in self.permissions]
        return [(label, text) for label, text in parts if text]


class Stage(Explained):
    """A stage that has `failed` is a regression. One with an `error` could not be judged."""

    id: str
    title: str
    status: Status = Status.NOT_RUN
    seconds: float = 0


class Outcome(StrEnum):
    """How a check compares, the most important first."""

    REGRESSED = "regressed"
    UNDECIDED = "undecided"
    FIXED = "fixed"
    CHANGED = "changed"
    FAILS_ON_BOTH = "fails_on_both"
    SAME = "same"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class ComparedCheck(Explained):
    """A status is None if that run did not have the check. The explanation is of the later failure, if any."""

    check: str
    subject: str
    title: str
    before: Status | None
    after: Status | None
    outcome: Outcome

    @property
    def name(self) -> str:
        return check_name(self.check, self.title, self.subject) if self.title else self.check

    @property
    def transition(self) -> str:
        return " -> ".join(each.words if each else "absent" for each in (self.before, self.after))

    @property
    def is_consequence(self) -> bool:
        """Whether it was not reached on the new version, so that another check has the explanation."""
        return self.after in (None, Status.NOT_RUN)


class ComparedMeasurement(BaseModel):
    name: str
    subject: str
    unit: str
    before: float | None
    after: float | None

    @property
    def label(self) -> str:
        return measurements.label(self.name, self.subject)

    @property
    def amounts(self) -> list[str]:
        return ["-" if each is None else measurements.amount(each, self.unit) for each in (self.before, self.after)]

    @property
    def difference(self) -> str:
        if self.before is None or self.after is None or self.before == self.after:
            return ""
        return "+" * (self.after > self.before) + measurements.amount(self.after - self.before, self.unit)


class Version(BaseModel):
    """One side of the upgrade."""

    version: str  # A release, or `checkout-` and a digest of its content.
    checkout: str = ""
    images: list[str] = []
    report: str = ""  # Its scenario's, relative to the rehearsal's.


class Rehearsal(BaseModel):
    format: int = FORMAT
    addon: str
    scenario: str
    before: Version
    after: Version
    started: float
    ended: float = 0
    kubernetes: str = ""
    is_interrupted: bool = False
    stages: list[Stage] = []
    checks: list[ComparedCheck] = []  # Empty unless the scenario ran on both versions.
    measurements: list[ComparedMeasurement] = []
    crds: list[CrdChange] = []
    roles: list[RoleChange] = []
    notes: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def regressions(self) -> list[str]:
        """The ids of the checks that regressed, and of the stages that failed."""
        checks = [each.check for each in self.checks_that(Outcome.REGRESSED)]
        return list(dict.fromkeys([*checks, *(each.id for each in self.stages_that(Status.FAILED))]))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Status:
        if self.is_interrupted:
            return Status.INTERRUPTED
        if self.regressions:
            return Status.FAILED
        is_complete = bool(self.checks) and self.stages_that(Status.PASSED) == self.stages
        return Status.PASSED if is_complete and not self.checks_that(Outcome.UNDECIDED) else Status.ERROR

    @property
    def title(self) -> str:
        return f"{self.addon} {self.before.version} to {self.after.version}"

    @property
    def headline(self) -> str:
        if self.verdict is not Status.FAILED:
            words = {Status.PASSED: "no regression", Status.INTERRUPTED: "interrupted"}
            return words.get(self.verdict, "could not be judged")
        regressed = self.checks_that(Outcome.REGRESSED)
        checks = [each.check for each in regressed if not each.is_consequence] or [each.check for each in regressed]
        names = dict.fromkeys([*checks, *(f"the stage {each.id}" for each in self.stages_that(Status.FAILED))])
        return f"regression in {', '.join(names)}"

    def checks_that(self, *outcomes: Outcome) -> list[ComparedCheck]:
        return [each for each in self.checks if each.outcome in outcomes]

    def stages_that(self, *statuses: Status) -> list[Stage]:
        return [each for each in self.stages if each.status in statuses]
