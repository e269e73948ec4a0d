"""What a run has to tell someone who has heard of the earlier ones."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from nightrig.reports.record import Record, Status, check_label

Key = tuple[str, str]  # A check's id and subject, or an empty id and a task that serves no check.


class Told(BaseModel):
    """What a notifier has delivered so far. Known failures are here only so that their end can be told."""

    state: Literal["red", "green"] = "green"
    failing: set[Key] = set()
    known: set[Key] = set()


@dataclass(frozen=True)
class News:
    before: Told
    after: Told
    newly_failing: list[Key]
    recovered: list[Key]

    @property
    def is_worth_sending(self) -> bool:
        return bool(self.before.state != self.after.state or self.newly_failing or self.recovered)

    def subject(self, dag_id: str) -> str:
        if self.before.state != self.after.state:
            return f"{dag_id} is {'red' if self.after.state == 'red' else 'green again'}"
        if self.newly_failing:
            return f"{dag_id} has a new failure: {_listed(self.newly_failing)}"
        still = ", but the scenario is still red" if self.after.state == "red" else ""
        return f"{dag_id}: {_listed(self.recovered)} pass{'es' * (len(self.recovered) == 1)} again{still}"


def news_of(record: Record, told: Told) -> News:
    """A failure is told once, until its check passes. Only a full run in which something applied can end one."""
    statuses = {(check.id, check.subject): check.status for check in record.checks}
    failing = [key for key, status in statuses.items() if status.is_problem]
    failing += [("", step.task_id) for step in record.problems if not step.check]
    known = {key for key, status in statuses.items() if status is Status.KNOWN_FAILURE}
    after = Told(
        state=told.state if record.verdict is Status.PASSED else "red",
        failing=(told.failing - known).union(failing),
        known=told.known.union(known).difference(failing),
    )
    recovered = []
    if not (record.is_partial or record.nothing_was_applicable):
        recovered = [key for key in statuses if statuses[key] is Status.PASSED and key in told.failing | told.known]
        after.known.difference_update(recovered)
        after.failing = {key for key in after.failing.difference(recovered) if key[0] or key in failing}
        if record.verdict is Status.PASSED:
            after.state, after.failing = "green", set()
    return News(told, after, [key for key in dict.fromkeys(failing) if key not in told.failing], recovered)


def label(key: Key) -> str:
    return check_label(*key) if key[0] else key[1]


def _listed(keys: list[Key]) -> str:
    return ", ".join(map(label, keys[:3])) + (f" and {len(keys) - 3} more" if keys[3:] else "")
