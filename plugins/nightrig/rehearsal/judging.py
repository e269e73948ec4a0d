"""Compare the scenario's two runs, and the work before and after the upgrade."""

from collections.abc import Iterator, Sequence
from typing import Any

from nightrig import plurals
from nightrig.kube import objects
from nightrig.kube.evidence import container_statuses
from nightrig.kube.objects import Object
from nightrig.rehearsal.model import ComparedCheck, ComparedMeasurement, Outcome
from nightrig.reports.record import Record, Status, Step

_FAILED = (Status.FAILED, Status.KNOWN_FAILURE)
_Key = tuple[str, str]  # A check's id and subject.


def why_not_judged(record: Record) -> str:
    """Return what keeps a run from being one side of a comparison, or "". A failed check does not."""
    if unsure := [each for each in record.problems if each.status is not Status.FAILED]:
        return f"{record.heading(unsure[0])}: {unsure[0].summary}"
    if record.verdict not in (Status.PASSED, Status.FAILED):
        return f"The run ended with the verdict {record.verdict.words}."
    return "No check was applicable." if record.nothing_was_applicable else ""


def compare_checks(before: Record, after: Record) -> list[ComparedCheck]:
    """Return every check, the most important first. A task that serves no check is listed if it fails in either run."""
    tasks = {each.task_id for record in (before, after) for each in _failures(record) if not each.check}
    old, new = _statuses(before, tasks), _statuses(after, tasks)
    titles = {each.id: each.title for each in (*before.checks, *after.checks)}
    explained = {_key(step): step for record in (before, after) for step in reversed(_failures(record))}
    explained |= {_key(step): step for step in reversed(after.problems)}
    reasons = {(each.id, each.subject): each.summary for each in after.checks if each.status is not Status.PASSED}
    is_conclusive = bool(_failures(after)) or after.verdict is Status.PASSED
    compared = []
    for key in old | new:
        step = explained.get(key) or Step(task_id="", summary=reasons.get(key, ""))
        compared.append(
            ComparedCheck(
                check=key[0],
                subject=key[1],
                title=titles.get(key[0], ""),
                before=old.get(key),
                after=new.get(key),
                outcome=_outcome(old.get(key), new.get(key), is_conclusive=is_conclusive),
                **step.model_dump(include={"summary", "expected", "last_seen", "causes"}),
            )
        )
    return sorted(compared, key=lambda each: (list(Outcome).index(each.outcome), each.is_consequence))


def _outcome(before: Status | None, after: Status | None, *, is_conclusive: bool) -> Outcome:
    """`is_conclusive` says that if the new version did not reach a check, that was not for an error of the run."""
    if before in _FAILED and after in _FAILED:
        return Outcome.FAILS_ON_BOTH
    if before is after:
        return Outcome.SAME
    if before is Status.NOT_APPLICABLE and after in _FAILED:  # The upgrade would turn a green run red.
        return Outcome.REGRESSED
    if before is not Status.PASSED:
        return Outcome.FIXED if before in _FAILED and after is Status.PASSED else Outcome.CHANGED
    if after in (Status.ERROR, Status.INTERRUPTED) or (after in (None, Status.NOT_RUN) and not is_conclusive):
        return Outcome.UNDECIDED
    return Outcome.REGRESSED


def _failures(record: Record) -> list[Step]:
    return sorted((each for each in record.steps if each.status in _FAILED), key=lambda step: step.ended)


def _key(step: Step) -> _Key:
    return (step.check, step.subject) if step.check else (step.task_id, "")


def _statuses(record: Record, tasks: set[str]) -> dict[_Key, Status]:
    of_tasks = sorted((each for each in record.steps if each.task_id in tasks), key=lambda step: step.status.is_problem)
    of_checks = {(each.id, each.subject): each.status for each in record.checks}
    return of_checks | {(each.task_id, ""): each.status for each in of_tasks}


def compare_measurements(before: Record, after: Record) -> list[ComparedMeasurement]:
    old, new = (
        {(each.name, each.subject, each.unit): each.value for each in run.measurements} for run in (before, after)
    )
    return [
        ComparedMeasurement(name=key[0], subject=key[1], unit=key[2], before=old.get(key), after=new.get(key))
        for key in old | new
    ]


def disturbed_pods(before: Sequence[Object], now: Sequence[Object], *, has_finished: bool) -> list[str]:
    """Return what has happened to the work's pods. Until it has finished, none may end and none may be added."""
    current = {objects.uid(each): each for each in now}
    found = [what for pod in before if (what := _disturbance(pod, current.get(objects.uid(pod)), has_finished))]
    if not has_finished:
        known = set(map(objects.uid, before))
        found += [f"{objects.title(pod)} is new." for uid, pod in current.items() if uid not in known]
    return found


def _disturbance(before: Object, now: Object | None, has_finished: bool) -> str:
    title = objects.title(before)
    if now is None or objects.is_terminating(now):
        return f"{title} was deleted."
    if restarts := _restarts(now) - _restarts(before):
        return f"{title} had {plurals.count(restarts, 'container restart')}."
    phase = objects.get_in(now, "status", "phase")
    return "" if phase == "Running" or (has_finished and phase == "Succeeded") else f"{title} has the phase {phase}."


def _restarts(pod: Object) -> int:
    return sum(each.get("restartCount", 0) for each in container_statuses(pod))


def lost_fields(before: Any, now: Any, path: str) -> Iterator[str]:
    """Yield the fields that had a value and are gone. An empty value is not missed, since controllers drop those."""
    if now is None:
        if _has_a_value(before):
            yield path
    elif isinstance(before, dict) and isinstance(now, dict):
        for key, value in before.items():
            yield from lost_fields(value, now.get(key), f"{path}.{key}")
    elif isinstance(before, list) and isinstance(now, list):
        for index, (old, new) in enumerate(zip(before, now, strict=False)):
            yield from lost_fields(old, new, f"{path}[{index}]")


def _has_a_value(value: Any) -> bool:
    return any(map(_has_a_value, value.values())) if isinstance(value, dict) else bool(value)
