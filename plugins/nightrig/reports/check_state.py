"""The state of each check, worked out from a scenario's runs in order. It reads nothing by itself."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from nightrig.reports.entry import Statuses
from nightrig.reports.record import Status

_PASSED = Status.PASSED
_JUDGED = frozenset(each for each in Status if each.is_judged)
_FAILURES = frozenset(each for each in Status if each.is_failure)


@dataclass(slots=True)
class CheckState:
    """One check for one subject. Runs are given by their number, which counts the scenario's verdicts from 0."""

    status: Status  # In the latest run that judged it.
    latest: int
    first: int = 0  # The first run that judged it.
    last_applicable: int | None = None
    last_pass: int | None = None
    first_failure: int | None = None  # Since the last pass.
    failed_runs: int = 0
    last_failed_run: str = ""  # So that the attempts at one run count once.

    def update(self, status: Status, number: int, run: str) -> None:
        self.status, self.latest = status, number
        if status is _PASSED:
            self.last_applicable, self.last_pass, self.first_failure, self.failed_runs = number, number, None, 0
        elif status in _FAILURES:
            if self.first_failure is None:
                self.first_failure, self.last_failed_run = number, ""
            self.failed_runs += self.last_failed_run != run
            self.last_applicable, self.last_failed_run = number, run


class UncheckedState(NamedTuple):
    """A subject to which no check was applicable when each was last judged. Runs are given by their number."""

    subject: str
    first: int
    last_checked: int | None
    latest: int


@dataclass
class CheckStates:
    """A run changes only the checks that it judged, so one that is blocked or not selected keeps its state."""

    states: dict[str, dict[str, CheckState]] = field(default_factory=dict)  # By id, and then by subject.
    ids: list[str] = field(default_factory=list)  # The checks that the scenario has now.
    last_whole: dict[str, int] = field(default_factory=dict)  # By id, the latest run that judged all its subjects.

    def add(self, number: int, run: str, statuses: Statuses) -> None:
        """Take in the next verdict. `run` is the same for all attempts at one run."""
        self.ids = list(statuses) or self.ids
        for check, subjects in statuses.items():
            states, is_whole = self.states.setdefault(check, {}), True
            for subject, status in subjects.items():
                if status not in _JUDGED:
                    is_whole = False
                    continue
                state = states.get(subject) or states.setdefault(subject, CheckState(status, number, number))
                state.update(status, number, run)
            if is_whole:
                self.last_whole[check] = number
            elif all(subject and not subject.startswith("#") for subject in subjects):
                for gone in states.keys() - subjects.keys():  # The run names all its subjects, judged or not.
                    del states[gone]

    def current(self) -> Iterator[tuple[str, str, CheckState]]:
        """Yield the id, subject and state of each check, leaving out those that the scenario no longer has."""
        for check in self.ids:
            for subject, state in self.states[check].items():
                if state.latest >= self.last_whole.get(check, 0):
                    yield check, subject, state

    def failing(self) -> list[tuple[str, str, CheckState]]:
        return [(check, subject, state) for check, subject, state in self.current() if state.status.is_failure]

    def unchecked(self) -> Iterator[UncheckedState]:
        by_subject: dict[str, list[CheckState]] = {}
        for _, subject, state in self.current():
            by_subject.setdefault(subject, []).append(state)
        for subject, states in by_subject.items():
            if subject and all(each.status is Status.NOT_APPLICABLE for each in states):
                checked = [each.last_applicable for each in states if each.last_applicable is not None]
                first, latest = min(each.first for each in states), max(each.latest for each in states)
                yield UncheckedState(subject, first, max(checked, default=None), latest)
