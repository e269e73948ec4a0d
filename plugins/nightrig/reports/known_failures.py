"""Judge a run's steps against a list of known failures, wherever that list came from."""

import datetime
from collections.abc import Collection, Iterator, Mapping, Sequence

from nightrig.errors import did_you_mean
from nightrig.reports.record import Check, KnownFailure, Status, Step

_PROFILE_SEPARATOR = "__"


def for_dag(entries: Sequence[KnownFailure], dag_id: str) -> list[KnownFailure]:
    """Return the entries that name this DAG, or the scenario of which it is a profile's copy."""
    name = dag_id.casefold()
    return [each for each in entries if f"{name}__".startswith(each.scenario.casefold() + _PROFILE_SEPARATOR)]


def covering(entries: Sequence[KnownFailure], check: str, subject: str) -> KnownFailure | None:
    """Return the entry for a check that lasts longest, even if it has expired."""
    return max((each for each in entries if each.covers(check, subject)), key=lambda each: each.until, default=None)


def mark(steps: Sequence[Step], entries: Sequence[KnownFailure], today: datetime.date) -> list[Step]:
    """Return the steps with their known failures marked. An error is never one, since it shows nothing of the bug."""
    marked = []
    for step in steps:
        if step.status is not Status.FAILED or not (known := covering(entries, step.check, step.subject)):
            marked.append(step)
        elif known.until < today:
            summary = f"{step.summary} Its entry as a known failure expired on {known.until}: {known.reason}"
            marked.append(step.model_copy(update={"summary": summary}))
        else:
            marked.append(step.model_copy(update={"status": Status.KNOWN_FAILURE, "known": known}))
    return marked


def mark_blocked(
    steps: Sequence[Step], upstream_failed: Collection[tuple[str, int]], ancestors: Mapping[str, Collection[str]]
) -> list[Step]:
    """Return the steps, with those marked that did not run only because of known failures upstream."""
    stopped = [each for each in steps if each.status.is_problem or each.known]
    marked = []
    for step in steps:
        causes = []
        if step.status is Status.NOT_RUN and (step.task_id, step.map_index) in upstream_failed:
            causes = [each for each in stopped if each.task_id in ancestors[step.task_id]]
            causes = [each for each in causes if each.subject == step.subject] or causes
        elif step.blocked_by:
            causes = [each for each in stopped if (each.check, each.subject) == (step.blocked_by, step.subject)]
        if causes and all(each.known for each in causes):
            summary = f"It depends on {causes[0].check}, which is a known failure."
            marked.append(step.model_copy(update={"summary": summary, "is_blocked": True}))
        else:
            marked.append(step)
    return marked


def warnings(entries: Sequence[KnownFailure], checks: Sequence[Check]) -> Iterator[str]:
    """Yield a message for each entry that is no longer needed, or that names no check."""
    for entry in entries:
        covered = [each for each in checks if entry.covers(each.id, each.subject)]
        if covered and all(each.status is Status.PASSED for each in covered):
            yield f"{entry.name} passes again. Remove it from the known failures ({entry.reason})."
        elif not any(each.id.casefold() == entry.check.casefold() for each in checks):
            hint = did_you_mean(entry.check, {each.id for each in checks})
            yield f"A known failure names the check {entry.check!r}, which this scenario does not have.{hint}"
        elif not covered and all(each.status.is_judged for each in checks if each.id == entry.check):
            hint = did_you_mean(entry.subject, {each.subject for each in checks})
            yield f"A known failure names {entry.name}, but this run had no such subject.{hint}"
