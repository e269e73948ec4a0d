"""The one place through which values enter and leave a task.

Inside a task every value is true. What leaves it for people has `<redacted>` in place of each credential. What leaves
it for a later task has a sealed placeholder, which that task restores.
"""

import contextlib
import functools
import logging
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from nightrig.compat import masking
from nightrig.errors import NightrigError
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.redaction import Sealer
from nightrig.runtime import keys, task_logs
from nightrig.runtime.run import Run

_log = logging.getLogger(__name__)

_CREDENTIALS_KEY = "credentials"
_LIST_SECONDS = 10

_T = TypeVar("_T")


class Boundary:
    def __init__(self, run: Run, context: Any) -> None:
        self._run, self._context = run, context
        self._redactor = run.redactor
        self.sealer = Sealer(functools.partial(keys.find, run.owner.key))

    @contextlib.contextmanager
    def guard_logs(self) -> Iterator[None]:
        """Redact all that the block prints, logs and raises."""
        try:
            with task_logs.redacted(self._redactor):
                yield
        finally:
            self._announce()

    def receive(self, value: Any) -> Any:
        """Return an input with its true values, and learn the credentials in it."""
        restored = self.sealer.unseal(value, lambda credential: self._redactor.add([str(credential)]))
        self._redactor.learn(restored)
        return restored

    def inherit(self) -> None:
        """Learn what earlier tasks have submitted. By now it may be deleted, and still be in a log."""
        for task_id in _earlier_tasks(self._context["task"]):
            pulled = self._context["ti"].xcom_pull(task_ids=[task_id], key=_CREDENTIALS_KEY)
            for sealed in filter(None, pulled or []):
                with contextlib.suppress(NightrigError):  # A lost key must not stop the cleanup.
                    self._redactor.add(self.sealer.unseal(sealed), is_submitted=True)

    def mask(self) -> None:
        """Tell Airflow's masker what is known so far, for the lines that do not pass through `guard_logs`."""
        masking.mask(self._redactor.known)
        self._announce()

    def learn_around(self, seen: Sequence[Object], *, is_from_cluster: bool) -> None:
        """Learn the credentials in these objects and, if this task has read them, those in their namespaces."""
        self._redactor.learn(seen)
        if not is_from_cluster:
            return
        try:
            cluster = self._run.cluster.with_retry_seconds(_LIST_SECONDS)
            for namespace in set(map(objects.namespace, seen)):
                cluster.learn_credentials(namespace, seen)
        except NightrigError as error:
            _log.warning("Only the Secrets that this run has seen are redacted, as listing failed: %s", error)

    def hide(self, value: _T) -> _T:
        """Return the value for people to read."""
        return self._redactor.hide(value)

    def seal(self, value: Any) -> Any:
        """Return the value for a later task, or for a later try of this one."""
        self._redactor.learn(value)
        return self._redactor.replace([value], self.sealer.seal)[0]

    def hand_on(self) -> None:
        """Leave what the run has submitted so far for `inherit` in the next tasks."""
        if submitted := sorted(self._redactor.submitted):
            self._context["ti"].xcom_push(_CREDENTIALS_KEY, self.sealer.seal(submitted))

    def _announce(self) -> None:
        if self._run.scenario.on_credentials:
            self._run.scenario.on_credentials(self._redactor.known)


def mask_in_foreign_task(context: Any) -> None:
    """Keep the run's credentials out of the log of a task that is not ours. It is a callback."""
    boundary = Boundary(Run.of(context), context)
    boundary.inherit()
    boundary.mask()


def _earlier_tasks(task: Any) -> set[str]:
    """Return the ids of the nearest upstream tasks that are ours."""
    found, visited, pending = set(), set(), list(task.upstream_list)
    while pending:
        each = pending.pop()
        if each.task_id in visited:
            continue
        visited.add(each.task_id)
        if is_ours(each):
            found.add(each.task_id)
        else:
            pending += each.upstream_list
    return found


def is_ours(task: Any) -> bool:
    """Whether a task, mapped or not, is one of nightrig's steps."""
    return hasattr(task.operator_class, "perform") and hasattr(task.operator_class, "plan")
