"""Stop a scenario's own tasks, and let the closing tasks clean up and report.

Under `DAG.test`, a KeyboardInterrupt between two tasks abandons the run with no teardown. So an interruption is
recorded when it arrives, and raised only inside the method that does a task's work: at once if one is running, or
else when the next one starts.
"""

import contextlib
import functools
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from airflow.sdk import DAG

from nightrig.compat import execution
from nightrig.operators.base import StepOperator
from nightrig.runtime import scenario_spec
from nightrig.runtime.background import BackgroundWaits


class Interruption:
    """Turns the end of the parent's messages into one KeyboardInterrupt in each task that is not a closing task."""

    def __init__(self, background: BackgroundWaits) -> None:
        self._background = background
        self.requested = False
        self._thread = threading.local()  # Its `may_raise` is true while that thread does a task's work.

    def install(self, dags: Sequence[DAG]) -> None:
        """Wrap the classes of the DAGs' tasks, for the rest of this process."""
        methods = {_work_method(task.operator_class) for dag in dags for task in dag.tasks}
        for owner, name in (*methods, (StepOperator, "_finish_wait")):
            setattr(owner, name, self._wrap_work(getattr(owner, name)))
        execution.decorate_task_requests(self._raising(False))  # An aborted request breaks all later ones.

    def request_at_end_of(self, stream: IO[str]) -> None:
        """Interrupt once `stream` ends, which it also does if the parent is killed."""

        def on_signal(*_: object) -> None:
            self.requested = True
            self._raise_if_due()

        def watch(main_thread: int) -> None:
            stream.read()
            while not self.requested:  # Python can miss a signal that arrives just before a blocking call.
                signal.pthread_kill(main_thread, signal.SIGUSR1)
                time.sleep(0.2)
            self._background.abandon()

        signal.signal(signal.SIGUSR1, on_signal)
        threading.Thread(target=watch, args=(threading.get_ident(),), daemon=True).start()

    def _wrap_work(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def wrapper(task: Any, *args: Any, **kwargs: Any) -> Any:
            with self._raising(task.task_id not in scenario_spec.CLOSING):
                return method(task, *args, **kwargs)

        return wrapper

    @contextlib.contextmanager
    def _raising(self, allowed: bool) -> Iterator[None]:
        """Allow or postpone the KeyboardInterrupt for the length of the block."""
        before = getattr(self._thread, "may_raise", False)
        try:
            self._thread.may_raise = allowed
            self._raise_if_due()
            yield
        finally:
            self._thread.may_raise = before
        self._raise_if_due()

    def _raise_if_due(self) -> None:
        if self.requested and getattr(self._thread, "may_raise", False):
            self._thread.may_raise = False  # Only once: the task still has to report.
            raise KeyboardInterrupt


def _work_method(operator: type) -> tuple[type, str]:
    """Return the class that defines an operator's work, and the method's name. Our own `execute` only reports."""
    name = StepOperator.perform.__name__ if issubclass(operator, StepOperator) else "execute"
    return next(each for each in operator.__mro__ if name in vars(each)), name
