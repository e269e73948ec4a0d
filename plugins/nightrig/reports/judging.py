"""Derive checks and a verdict from the steps that tasks reported, and their states in Airflow."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from nightrig.reports.record import Check, Record, Status, Step

Instance = tuple[str, int]  # A task's id and map index.

_WORST_FIRST = (
    Status.FAILED,
    Status.ERROR,
    Status.INTERRUPTED,
    Status.KNOWN_FAILURE,
    Status.NOT_RUN,
    Status.NOT_SELECTED,
    Status.NOT_APPLICABLE,
    Status.PASSED,
)


@dataclass(frozen=True)
class Task:
    """A task as the DAG declares it. Those of one `family` are mapped together, and share a subject at each index."""

    task_id: str
    check: str = ""
    subject: str = ""
    family: str = ""


def steps_from(
    tasks: Sequence[Task],
    states: Mapping[Instance, str | None],
    reports: Iterable[Step],
    now: float,
    not_selected: Collection[str] = (),
) -> list[Step]:
    """Return a step for each instance that reported, failed or serves a check. A report must agree with the state."""
    reported = {(step.task_id, step.map_index): step for step in reports}
    families = {task.task_id: task.family for task in tasks}
    subjects = {
        (families.get(task_id), index): step.subject for (task_id, index), step in reported.items() if step.subject
    }
    steps = []
    for task in tasks:
        for index in sorted(index for task_id, index in states if task_id == task.task_id) or [-1]:
            subject = task.subject if index < 0 else subjects.get((task.family, index), f"#{index}")
            blank = Step(
                task_id=task.task_id, map_index=index, check=task.check, subject=subject, started=now, ended=now
            )
            if step := _reconcile(states.get((task.task_id, index)), reported.get((task.task_id, index)), blank):
                is_left_out = step.status is Status.NOT_RUN and task.task_id in not_selected
                steps.append(blank.model_copy(update={"status": Status.NOT_SELECTED}) if is_left_out else step)
    return steps


def split_by_subject(steps: Sequence[Step], parts: Mapping[Instance, Sequence[Step]]) -> list[Step]:
    """Replace the step of a task that judged many subjects by a step for each."""
    return [each for step in steps for each in parts.get((step.task_id, step.map_index)) or [step]]


def checks_from(titles: Mapping[str, str], steps: Sequence[Step]) -> list[Check]:
    """Return the checks in their declared order. A check that no step serves has not run."""
    checks, steps = [], _with_workloads_once(steps)
    for check_id, title in titles.items():
        serving = [step for step in steps if step.check == check_id]
        for subject in dict.fromkeys([step.subject for step in serving] or [""]):
            checks.append(_check_from(check_id, title, subject, [each for each in serving if each.subject == subject]))
    return checks


def _check_from(check_id: str, title: str, subject: str, steps: Sequence[Step]) -> Check:
    status = _worst([step.status for step in steps] or [Status.NOT_RUN])
    deciding = sorted((step for step in steps if step.status is status), key=lambda step: step.ended)
    task_seconds = round(sum(step.ended - step.started for step in steps), 3)
    return Check(
        id=check_id,
        title=title,
        subject=subject,
        status=status,
        summary=deciding[-1 if status is Status.PASSED else 0].summary if deciding else "",
        # A wait may begin when its workload has long been running, or has ended.
        seconds=max([task_seconds, *(each for step in steps for each in step.workload_seconds.values())]),
        task_seconds=task_seconds,
        known=deciding[0].known if deciding else None,
        is_blocked=bool(deciding) and all(step.is_blocked for step in deciding),
    )


def check_ended_by(step: Step, steps: Sequence[Step], tasks: Sequence[Task], titles: Mapping[str, str]) -> Check | None:
    """Return the check that `step` serves, if the step went wrong or all that check's tasks are among `steps`."""
    if not step.check:
        return None
    own = next(task for task in tasks if task.task_id == step.task_id)
    expected = {
        task.task_id
        for task in tasks
        if task.check == own.check
        and (task.family == own.family if step.map_index >= 0 else task.subject == own.subject)
    }
    done = [each for each in _with_workloads_once(steps) if (each.check, each.subject) == (step.check, step.subject)]
    if not (step.status.is_problem or step.known) and expected - {each.task_id for each in done}:
        return None
    return _check_from(step.check, titles[step.check], step.subject, done)


def verdict_from(checks: Sequence[Check], steps: Sequence[Step]) -> Status:
    statuses = [Status.PASSED if check.known or check.is_blocked else check.status for check in checks]
    statuses += [step.status for step in steps if step.status.is_problem]
    if Status.INTERRUPTED in statuses:
        return Status.INTERRUPTED
    worst = _worst([each for each in statuses if each is not Status.NOT_SELECTED] or [Status.ERROR])
    return {Status.NOT_RUN: Status.ERROR, Status.NOT_APPLICABLE: Status.PASSED}.get(worst, worst)


def add_error(record: Record, task_id: str, summary: str, now: float) -> None:
    """Add a step that went wrong after the record was made, and update the verdict."""
    record.steps.append(Step(task_id=task_id, status=Status.ERROR, summary=summary, started=now, ended=now))
    record.verdict = verdict_from(record.checks, record.steps)


def _with_workloads_once(steps: Sequence[Step]) -> list[Step]:
    """Return the steps, leaving a workload's time only to the first that waited for it in a check."""
    first: dict[str, Step] = {}
    for step in sorted((each for each in steps if each.check and each.workload_seconds), key=lambda each: each.ended):
        first |= {name: step for name in step.workload_seconds if name not in first}

    def reduced(step: Step) -> Step:
        own = {name: seconds for name, seconds in step.workload_seconds.items() if first.get(name) is step}
        return step if own == step.workload_seconds else step.model_copy(update={"workload_seconds": own})

    return [reduced(each) if each.workload_seconds else each for each in steps]


def _reconcile(state: str | None, reported: Step | None, blank: Step) -> Step | None:
    def unreported(status: Status, summary: str) -> Step:
        return blank.model_copy(update={"status": status, "summary": summary})

    if state in ("success", "failed") and reported and (state == "success" or reported.status.is_problem):
        return reported.model_copy(update={"subject": reported.subject or blank.subject})
    if state == "failed":
        return unreported(
            Status.ERROR, f"Task {blank.task_id} was killed or marked failed. Its log in Airflow says more."
        )
    if not blank.check:
        return None
    if state == "success":
        return unreported(Status.ERROR, f"Task {blank.task_id} was marked successful, and left no evidence.")
    return unreported(
        Status.NOT_RUN, "Its task was skipped." if state == "skipped" else "An earlier task did not pass."
    )


def _worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=_WORST_FIRST.index)
