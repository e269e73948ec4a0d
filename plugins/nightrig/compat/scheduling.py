"""Changes to the loop of `DAG.test`, which by itself runs each trigger to its end before any other task."""

import contextlib
import importlib
from collections.abc import Callable
from typing import Any, Protocol

from nightrig.compat import execution

_IDLE_SECONDS = 3  # How late a retry or a rescheduled sensor may start while only waits are under way.


class Waits(Protocol):
    @property
    def instances(self) -> set[tuple[str, int]]: ...

    def resumable(self, timeout: float) -> set[tuple[str, int]]: ...


class _StillWaiting(BaseException):
    """Leaves `DAG.test`'s handling of one task, which would take an Exception for the task's failure."""


def overlap_waits(waits: Waits, is_in_a_wait: Callable[[], bool]) -> None:
    """Leave the task instances in `waits` deferred until they are resumable, and go on with the others.

    With a release of Airflow that has moved these parts, runs still work, one wait at a time.
    """

    def from_tasks_only(send: Any) -> Any:
        # There is one channel, for the task that runs. A wait would only send secrets that this process masks already.
        return lambda channel, msg: None if is_in_a_wait() else send(channel, msg)

    execution.decorate_task_requests(from_tasks_only)
    with contextlib.suppress(ImportError, AttributeError):
        loop: Any = importlib.import_module("airflow.sdk.definitions.dag")
        dag_run = importlib.import_module("airflow.models.dagrun").DagRun
        loop._run_task, loop._run_inline_trigger, dag_run.update_state = (
            _leaving_deferred(loop._run_task),
            _unless_waiting(loop._run_inline_trigger, waits),
            _until_runnable(dag_run.update_state, waits),
        )


def _unless_waiting(run_trigger: Callable[..., Any], waits: Waits) -> Callable[..., Any]:
    def wrapper(trigger: Any, instance: Any) -> Any:
        if (instance.task_id, instance.map_index) in waits.instances:
            raise _StillWaiting
        return run_trigger(trigger, instance)

    return wrapper


def _leaving_deferred(run_task: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*, ti: Any, **options: Any) -> None:
        try:
            run_task(ti=ti, **options)
        except _StillWaiting:
            ti.set_state("deferred")

    return wrapper


def _until_runnable(update_state: Callable[..., Any], waits: Waits) -> Callable[..., Any]:
    """Update a run until it has a task to start or resume.

    `DAG.test` sleeps for a second whenever it gets none, as it would for each task that a failure or a skip reaches.
    """
    from airflow.models import TaskInstance
    from airflow.utils.state import State

    def wrapper(run: Any, *, session: Any, **options: Any) -> Any:
        instances = session.query(TaskInstance).filter_by(dag_id=run.dag_id, run_id=run.run_id)
        finished = instances.filter(TaskInstance.state.in_(State.finished))
        while True:
            before = finished.count()
            schedulable, callback = update_state(run, session=session, **options)
            is_idle = not schedulable and finished.count() == before
            resumable = waits.resumable(_IDLE_SECONDS if is_idle else 0)
            for task_id, index in resumable:
                instances.filter_by(task_id=task_id, map_index=index).update({"state": "scheduled"})
            if schedulable or resumable or run.state != "running" or (is_idle and not waits.instances):
                return schedulable, callback
            session.commit()
            session.expire_all()

    return wrapper
