"""Judge a run's measurements against a profile's budgets. Each budget is one subject of the check `budget`."""

import re
from collections.abc import Mapping, Sequence
from typing import Protocol

from nightrig.errors import did_you_mean
from nightrig.measurements import Measurement, amount
from nightrig.reports.record import Status, Step

CHECK, TITLE = "budget", "The measurement is within its budget"

_MAX_LISTED = 10


class Limits(Protocol):
    @property
    def min(self) -> float | None: ...

    @property
    def max(self) -> float | None: ...


def judge(
    budgets: Mapping[str, Limits], measured: Sequence[Measurement], steps: Sequence[Step], now: float
) -> list[Step]:
    """Return a step for each budget. `steps` are the run's others, which may explain a missing measurement."""
    judged = []
    for name, limits in budgets.items():
        step = Step(task_id=CHECK, check=CHECK, subject=name, started=now, ended=now)
        pattern = re.compile(".*".join(map(re.escape, name.split("*"))), re.IGNORECASE)
        if covered := [each for each in measured if pattern.fullmatch(each.name) or pattern.fullmatch(each.label)]:
            _compare(step, limits, covered)
        else:
            _explain_absence(step, measured, steps)
        judged.append(step)
    return judged


def _compare(step: Step, limits: Limits, covered: Sequence[Measurement]) -> None:
    def excess(each: Measurement) -> float:
        over = 0 if limits.max is None else each.value - limits.max
        return max(over, 0 if limits.min is None else limits.min - each.value)

    outside = sorted((each for each in covered if excess(each) > 0), key=excess, reverse=True)
    first = (outside or covered)[0]
    bounds = (("at least", limits.min), ("at most", limits.max))
    budget = " and ".join(f"{words} {amount(limit, first.unit)}" for words, limit in bounds if limit is not None)
    step.summary = f"{first.label} is {first.amount}, and its budget is {budget}."
    if covered[1:]:
        step.summary += f" {len(outside) or 'None'} of {len(covered)} measurements are outside it."
    if outside:
        step.status, step.expected = Status.FAILED, budget
        step.last_seen = "\n".join(f"{each.label}: {each.value} {each.unit}".rstrip() for each in outside[:_MAX_LISTED])


def _explain_absence(step: Step, measured: Sequence[Measurement], steps: Sequence[Step]) -> None:
    if any(each.status.is_problem for each in steps):
        step.status, step.summary = Status.NOT_RUN, "It was not measured, and an earlier task did not pass."
    elif any(each.status is Status.NOT_SELECTED for each in steps):
        step.status, step.summary = Status.NOT_SELECTED, "The selected checks did not measure it."
    elif any(each.known for each in steps):
        step.status, step.is_blocked = Status.NOT_RUN, True
        step.summary = "It was not measured, and a known failure may be why. If not, correct the budget's name."
    elif {each.status for each in steps if each.check} == {Status.NOT_APPLICABLE}:
        step.status, step.summary = Status.NOT_APPLICABLE, "no check was applicable"
    else:
        names = list(dict.fromkeys(each.name for each in measured))
        step.status = Status.ERROR
        step.summary = (
            f"The profile has a budget for {step.subject!r}, but the run has no such measurement."
            f"{did_you_mean(step.subject, names)} Correct the name under budgets, or remove it."
        )
        step.last_seen = "\n".join(names) or "no measurements"
