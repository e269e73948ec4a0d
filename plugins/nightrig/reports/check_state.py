"""The state of each check, worked out from a scenario's runs in order. It reads nothing by itself."""

from collections.abc import Iterator
from dataclasses import dataclass, field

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
    last_pass: int | None = None
    first_failure: int | None = None  # Since the last pass.
    failed_runs: int = 0
    last_failed_run: str = ""  # So that the attempts at one run count once.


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
                state = states.get(subject) or states.setdefault(subject, CheckState(status, number))
                state.status, state.latest = status, number
                if status is _PASSED:
                    state.last_pass, state.first_failure, state.failed_runs = number, None, 0
                elif status in _FAILURES:
                    if state.first_failure is None:
                        state.first_failure, state.last_failed_run = number, ""
                    state.failed_runs += state.last_failed_run != run
                    state.last_failed_run = run
            if is_whole:
                self.last_whole[check] = number

    def current(self) -> Iterator[tuple[str, str, CheckState]]:
        """Yield the id, subject and state of each check, leaving out those that the scenario no longer has."""
        for check in self.ids:
            for subject, state in self.states[check].items():
                if state.latest >= self.last_whole.get(check, 0):
                    yield check, subject, state

    def failing(self) -> list[tuple[str, str, CheckState]]:
        return [(check, subject, state) for check, subject, state in self.current() if state.status.is_failure]
