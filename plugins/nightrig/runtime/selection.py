"""Which tasks a run skips, because its `checks` param names other checks."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from airflow.sdk import DAG
from airflow.sdk.exceptions import AirflowSkipException

from nightrig.errors import SetupError, did_you_mean, missing_comma
from nightrig.reports.judging import Task
from nightrig.runtime import scenario_spec

PARAM = "checks"


def names_in(value: str | Sequence[str] | None) -> list[str]:
    """Return the names in a value of the param, which is a list or a text with commas."""
    given = value.split(",") if isinstance(value, str) else value or []
    return [each.strip() for each in given if each.strip()]


def chosen_checks(dag: DAG, params: Mapping[str, Any]) -> set[str]:
    """Return the ids that the param names, in any letter case. None are named for a full run."""
    spec = scenario_spec.of(dag)
    if not (spec and spec.has_checks_param and params.get(PARAM)):
        return set()
    names = names_in(params[PARAM])
    ids = {each.lower(): each for each in spec.checks}
    for name in names:
        if name.lower() not in ids:
            if problem := missing_comma(name, ids):
                raise SetupError(f"The param {PARAM}: {problem}")
            raise SetupError(
                f"The param {PARAM} names {name!r}, which is not a check of {dag.dag_id}."
                f"{did_you_mean(name, spec.checks)} Its checks are: {', '.join(spec.checks)}."
            )
    return {name if name in spec.checks else ids[name.lower()] for name in names}


def skipped_tasks(dag: DAG, params: Mapping[str, Any]) -> set[str]:
    """Return the ids of the tasks that the run leaves out. If the param is wrong, that is all of the author's."""
    always = {scenario_spec.PREFLIGHT, scenario_spec.NAMESPACE, *(each.task_id for each in dag.teardowns)}
    try:
        checks = chosen_checks(dag, params)
    except SetupError:  # The preflight or the verdict reports it.
        return dag.task_dict.keys() - always
    if not checks:
        return set()
    upstream = {task.task_id: task.upstream_task_ids for task in dag.tasks}
    return dag.task_dict.keys() - always - _needed(scenario_spec.tasks_of(dag), upstream, checks)


def skip_unless_selected(context: Any) -> None:
    """Skip a task that the run leaves out, and so all that follows it. It is every task's `pre_execute`."""
    if context["ti"].task_id in skipped_tasks(context["dag"], context["params"]):
        raise AirflowSkipException(f"The {PARAM} param does not select this task.")


def _needed(tasks: Sequence[Task], upstream: Mapping[str, Collection[str]], checks: Collection[str]) -> set[str]:
    """Return the tasks of these checks, what they depend on, and the tasks that only follow up on those."""
    needed = _with_dependencies([each for each in tasks if each.check in checks], tasks, upstream)
    serving = [each for each in tasks if each.check and each.task_id not in scenario_spec.CLOSING]
    for_no_check = {each.task_id for each in tasks} - _with_dependencies(serving, tasks, upstream)
    opening = {scenario_spec.PREFLIGHT, scenario_spec.NAMESPACE}
    while following := {each for each in for_no_check - needed if set(upstream[each]) <= needed | opening}:
        needed |= following
    return needed


def _with_dependencies(
    start: Sequence[Task], tasks: Sequence[Task], upstream: Mapping[str, Collection[str]]
) -> set[str]:
    """Return these tasks and those upstream. A check is run whole for a subject, or it could not be judged."""
    found: set[str] = set()
    pending = list(start)
    while pending:
        task = pending.pop()
        if task.task_id not in found:
            found.add(task.task_id)
            pending += [each for each in tasks if each.task_id in upstream[task.task_id] or _same_check(each, task)]
    return found


def _same_check(one: Task, other: Task) -> bool:
    return bool(one.check) and (one.check, one.subject) == (other.check, other.subject)
