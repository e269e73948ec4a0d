"""From what tasks said, and the states that Airflow gave them, to checks and a verdict. Pure functions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from nightrig.reports.record import Check, Status, Step

Instance = tuple[str, int]  # A task's id and map index.

_WORST_FIRST = (Status.FAILED, Status.ERROR, Status.INTERRUPTED, Status.NOT_RUN, Status.NOT_APPLICABLE, Status.PASSED)


@dataclass(frozen=True)
class Task:
    """A task as the DAG declares it. Those of one `family` are mapped together, and share a subject at each index."""

    task_id: str
    check: str = ""
    subject: str = ""
    family: str = ""


def steps_from(
    tasks: Sequence[Task], states: Mapping[Instance, str | None], said: Iterable[Step], now: float
) -> list[Step]:
    """A step for every task instance that matters. A task's word counts only where its state agrees."""
    reported = {(step.task_id, step.map_index): step for step in said}
    families = {task.task_id: task.family for task in tasks}
    subjects = {
        (families.get(task_id), index): step.subject for (task_id, index), step in reported.items() if step.subject
    }
    steps = []
    for task in tasks:
        for index in sorted(index for task_id, index in states if task_id == task.task_id) or [-1]:
            subject = task.subject if index < 0 else subjects.get((task.family, index), f"#{index}")
            silent = Step(
                task_id=task.task_id, map_index=index, check=task.check, subject=subject, started=now, ended=now
            )
            if step := _reconcile(states.get((task.task_id, index)), reported.get((task.task_id, index)), silent):
                steps.append(step)
    return steps


def checks_from(titles: Mapping[str, str], steps: Sequence[Step]) -> list[Check]:
    """In the order in which they are declared; a check that no step serves has not run."""
    checks = []
    for check_id, title in titles.items():
        serving = [step for step in steps if step.check == check_id]
        for subject in dict.fromkeys([step.subject for step in serving] or [""]):
            checks.append(check_from(check_id, title, subject, [each for each in serving if each.subject == subject]))
    return checks


def check_from(check_id: str, title: str, subject: str, steps: Sequence[Step]) -> Check:
    status = _worst([step.status for step in steps] or [Status.NOT_RUN])
    deciding = sorted((step for step in steps if step.status is status), key=lambda step: step.ended)
    return Check(
        id=check_id,
        title=title,
        subject=subject,
        status=status,
        summary=deciding[-1 if status is Status.PASSED else 0].summary if deciding else "",
        seconds=round(sum(step.ended - step.started for step in steps), 3),
    )


def verdict_from(checks: Sequence[Check], steps: Sequence[Step]) -> Status:
    statuses = [check.status for check in checks] + [step.status for step in steps if step.status.is_problem]
    if Status.INTERRUPTED in statuses:
        return Status.INTERRUPTED
    worst = _worst(statuses or [Status.ERROR])
    return {Status.NOT_RUN: Status.ERROR, Status.NOT_APPLICABLE: Status.PASSED}.get(worst, worst)


def _reconcile(state: str | None, reported: Step | None, silent: Step) -> Step | None:
    def unheard(status: Status, summary: str) -> Step:
        return silent.model_copy(update={"status": status, "summary": summary})

    if state in ("success", "failed") and reported and (state == "success" or reported.status.is_problem):
        return reported.model_copy(update={"subject": reported.subject or silent.subject})
    if state == "failed":
        return unheard(
            Status.ERROR, f"Task {silent.task_id} was killed or marked failed. Its log in Airflow says more."
        )
    if not silent.check:
        return None
    if state == "success":
        return unheard(Status.ERROR, f"Task {silent.task_id} was marked successful, and left no evidence.")
    return unheard(Status.NOT_RUN, "Its task was skipped." if state == "skipped" else "An earlier task did not pass.")


def _worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=_WORST_FIRST.index)
