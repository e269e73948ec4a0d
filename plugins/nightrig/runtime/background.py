"""Waits that go on in threads while `nightrig run` runs other tasks. They take the place of Airflow's triggerer."""

import contextvars
from collections.abc import Callable
from concurrent import futures
from typing import Any, NamedTuple, TypeVar

from nightrig.reports.judging import Instance

_MAX_WAITS = 1024  # As many as Airflow maps a task over.

_T = TypeVar("_T")

is_background: contextvars.ContextVar[bool] = contextvars.ContextVar("is_background", default=False)


class _Deferred(NamedTuple):
    wait: futures.Future[Any]
    resume: Callable[[], Any]


class BackgroundWaits:
    """The waits of the tasks that are deferred. A task and its wait share the process, so nothing is serialized."""

    def __init__(self) -> None:
        self._pool = futures.ThreadPoolExecutor(_MAX_WAITS, initializer=is_background.set, initargs=(True,))
        self._deferred: dict[Instance, _Deferred] = {}
        self._abandoned: futures.Future[None] = futures.Future()

    @property
    def instances(self) -> set[Instance]:
        """The task instances that are deferred."""
        return set(self._deferred)

    def start(self, wait: Callable[[], _T]) -> futures.Future[_T]:
        return self._pool.submit(wait)

    def defer(self, instance: Instance, wait: futures.Future[Any], resume: Callable[[], Any]) -> None:
        self._deferred[instance] = _Deferred(wait, resume)

    def resume(self, instance: Instance) -> Any:
        """Do the rest of a deferred task's work, and return its output."""
        return self._deferred.pop(instance).resume()

    def resumable(self, timeout: float) -> set[Instance]:
        """Return the instances whose waits have ended, as soon as there is one or `timeout` seconds have passed."""
        waits = [each.wait for each in self._deferred.values()]
        if waits:
            futures.wait([*waits, self._abandoned], timeout, futures.FIRST_COMPLETED)
        return {instance for instance, each in self._deferred.items() if each.wait.done() or self._abandoned.done()}

    def abandon(self) -> None:
        """Make every task resumable, now and later, whether or not its wait has ended. Any thread may call it."""
        self._abandoned.set_result(None)
