"""What the Task SDK does not publish about tasks, their arguments and their states."""

from collections.abc import Iterator, Mapping
from typing import Any

from airflow.sdk import DAG, XComArg
from airflow.sdk.definitions.param import DagParam


def is_placeholder(value: Any) -> bool:
    """Return whether Airflow replaces the value when the task starts."""
    return hasattr(value, "iter_references") or isinstance(value, DagParam)


def producers(output: XComArg) -> list[Any]:
    """Return the tasks that an output comes from."""
    return [task for task, _ in output.iter_references()]


def is_whole_output(value: Any) -> bool:
    """Return whether the value is a task's `.output`, and not a part or a function of it."""
    return isinstance(value, XComArg) and getattr(value, "key", "") == "return_value"


def param_name(value: Any) -> str:
    """Return the name of the param for which a placeholder stands, or ""."""
    return str(value._name) if isinstance(value, DagParam) else ""


def mapped_name(value: Any) -> str:
    """Return the name of the mapped group's argument for which a placeholder stands, or ""."""
    return "" if isinstance(value, XComArg | DagParam) else str(getattr(value, "_key", "value"))


def mapped_names(task: Any) -> list[str]:
    """Return the names of the arguments that a mapped operator is expanded over, if they are known yet."""
    given = task._get_specified_expand_input().value
    return [name for each in (given if isinstance(given, list) else [given]) if isinstance(each, dict) for name in each]


def set_doc(task: Any, markdown: str) -> None:
    """Set a task's `doc_md`, which a mapped operator only lets one read."""
    if task.is_mapped:
        task.partial_kwargs["doc_md"] = markdown
    else:
        task.doc_md = markdown


def arguments(task: Any) -> Mapping[str, Any]:
    """Return a task's arguments, which a mapped operator does not have as attributes."""
    return dict(task.partial_kwargs if task.is_mapped else vars(task))


def mapped_group(task: Any) -> Any:
    """Return the innermost mapped task group around a task, or None."""
    return task.get_closest_mapped_task_group()


def in_group(group: Any) -> Iterator[Any]:
    """Yield the tasks of a group and of the groups inside it."""
    yield from group.iter_tasks()


def instance_of(dag: DAG, key: str) -> tuple[str, int]:
    """Return the task id and the map index for a key of `get_task_states`, which joins them with an underscore."""
    task_id, _, index = key.rpartition("_")
    task = dag.task_dict.get(task_id)
    if key not in dag.task_dict and index.isdigit() and task and (task.is_mapped or mapped_group(task)):
        return task_id, int(index)
    return key, -1
