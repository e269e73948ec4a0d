"""What a scenario declares about itself, and how to find that again from its DAG."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from airflow.sdk import DAG

from nightrig.compat import tasks
from nightrig.kube.api.client import Client
from nightrig.profiles.model import Profile
from nightrig.reports import judging
from nightrig.reports.record import Record, Step
from nightrig.runtime.background import BackgroundWaits

PREFLIGHT, NAMESPACE, EVIDENCE, CLEANUP, VERDICT = "preflight", "namespace", "evidence", "cleanup", "verdict"
CLOSING = (EVIDENCE, CLEANUP, VERDICT)

_collected: ContextVar[dict[str, DAG]] = ContextVar("collected")


@dataclass(frozen=True)
class ScenarioSpec:
    checks: Mapping[str, str] = field(default_factory=dict)
    needs: Sequence[str] = ()
    controllers: Mapping[str, str] = field(default_factory=dict)
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    cluster: bool = True
    creates: bool = True
    profile: Profile = field(default_factory=Profile)
    dependant_kinds: Sequence[str] | None = None
    defined_in: str = ""  # The file of its function, which may be one that the DAG file imports.
    has_checks_param: bool = False  # False if the author has a param of that name, with a meaning of their own.
    # `nightrig run` sets the rest, through `update`.
    on_result: Callable[[Step | Record], None] | None = None  # Called with each finished step, and the record.
    on_credentials: Callable[[list[str]], None] | None = None  # Called with what must be hidden in the log.
    background: BackgroundWaits | None = None
    clients: dict[str, Client] | None = None  # By connection id, so that its tasks log in only once.
    keeps_history: bool = True


def of(dag: DAG) -> ScenarioSpec | None:
    """Return a DAG's declaration, or None if it uses our operators without being a scenario."""
    return getattr(dag.task_dict.get(VERDICT), "scenario", None)


def update(dag: DAG, **changes: Any) -> None:
    """Change fields of a scenario's declaration, for its tasks in this process."""
    verdict: Any = dag.task_dict[VERDICT]
    verdict.scenario = replace(verdict.scenario, **changes)


@contextlib.contextmanager
def collect() -> Iterator[dict[str, DAG]]:
    """Yield a dict that receives, by DAG id, the scenarios that are built inside the block."""
    token = _collected.set({})
    try:
        yield _collected.get()
    finally:
        _collected.reset(token)


def register(dag: DAG) -> None:
    """Hand a scenario to the enclosing `collect`, if there is one."""
    _collected.get({})[dag.dag_id] = dag


def tasks_of(dag: DAG) -> list[judging.Task]:
    return [_describe(task) for task in dag.tasks if task.task_id != VERDICT]


def default_subject(task: Any) -> str:
    """Return the name of the outermost task group."""
    group, name = task.task_group, ""
    while group and group.group_id:
        group, name = group.parent_group, group.group_id
    return name


def _describe(task: Any) -> judging.Task:
    arguments = tasks.arguments(task)
    check, subject = arguments.get("check"), arguments.get("subject")
    group = tasks.mapped_group(task)
    return judging.Task(
        task.task_id,
        check=check if isinstance(check, str) else "",
        subject=subject if subject and isinstance(subject, str) else default_subject(task),
        family=task.task_id if task.is_mapped or group is None else group.group_id,
    )
