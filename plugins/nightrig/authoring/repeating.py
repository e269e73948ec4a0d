"""`@for_each`: repeat steps for each of several values, with one result each."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Any

from airflow.sdk import TaskGroup, task_group

from nightrig.compat import tasks
from nightrig.errors import SetupError
from nightrig.operators.base import StepOperator
from nightrig.operators.values import Value, ValuesOperator, subjects_of

_Steps = Callable[[Any], Any]

_is_in_mapped_group = ContextVar("is_in_mapped_group", default=False)


def for_each(values: Any, *, selector: Any = "") -> Callable[[_Steps], TaskGroup]:
    """Repeat the steps of the decorated function, which takes one value. Each value is the subject of its checks.

    The function is called at once, and its name then stands for the task group.

    :param values: a list; a kind such as `"nodes"`, for the names of its objects; a function that returns a list;
        or another task's output. With any but a list, the function gets a placeholder for the value.
    :param selector: with a kind, the labels that its objects must have.
    """
    if selector and not isinstance(values, str):
        raise SetupError("for_each takes selector= only with a kind, such as 'nodes'. Leave it out.")

    def decorate(steps: _Steps) -> TaskGroup:
        name = _group_id(steps.__name__)
        if _is_in_mapped_group.get():
            raise SetupError("A for_each cannot be inside one whose values come at run time. Put the list outside.")
        if isinstance(values, str) or callable(values) or tasks.is_placeholder(values):
            return _map(steps, name, ValuesOperator(task_id=f"{name}_values", values=values, selector=selector))
        is_collection = isinstance(values, Iterable) and not isinstance(values, Mapping | bytes)
        listed = sorted(values, key=str) if isinstance(values, set | frozenset) else values
        return _unroll(steps, name, list(listed) if is_collection else values)

    return decorate


def _unroll(steps: _Steps, name: str, values: list[Any]) -> TaskGroup:
    """Make a task group for each value, so that the steps see the value itself, and preflight sees each manifest."""
    with TaskGroup(group_id=name) as whole:
        for value, subject in zip(values, subjects_of(values), strict=True):
            with TaskGroup(group_id=_group_id(subject), add_suffix_on_collision=True) as group:
                steps(value)
            for task in _steps_in(group):
                if not tasks.mapped_group(task):  # Those get it from their ValuesOperator.
                    task.subject = f"{subject}, {task.subject}" if task.subject else subject
    return whole


def _map(steps: _Steps, name: str, source: ValuesOperator) -> TaskGroup:
    subjects = []

    @task_group(group_id=name)
    def repeated(value: Any, subject: Any) -> None:
        subjects.append(subject)
        token = _is_in_mapped_group.set(True)
        try:
            steps(Value(value))
        finally:
            _is_in_mapped_group.reset(token)

    group: Any = repeated.expand_kwargs(source.output)
    for task in _steps_in(group):
        task.subject, task.map_index_template = subjects[0], "{{ task.subject }}"
        source.repeated.append(task.task_id)
    return group  # type: ignore[no-any-return]


def _steps_in(group: TaskGroup) -> list[StepOperator]:
    return [each for each in tasks.in_group(group) if isinstance(each, StepOperator)]


def _group_id(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:60].strip("_") or "each"
