"""Stop a scenario's own tasks, and let the closing ones clean up and report.

Under `DAG.test`, an interruption between two tasks abandons the run with no teardown. So it is only ever raised
inside a task's `execute`, and is offered again and again until the run is over.
"""

import asyncio
import contextlib
import signal
import threading
import time
from types import FrameType
from typing import IO

from airflow.sdk import BaseOperator

from nightrig.runtime import scenario_spec
from nightrig.triggers import wait

_EVERY_SECONDS = 0.02


def on_end_of(stream: IO[str]) -> threading.Event:
    """Interrupt once `stream` ends, which it also does if the parent is killed. The event is set at that moment."""
    ended = threading.Event()
    interrupted: list[BaseOperator] = []

    def interrupt(_: int, frame: FrameType | None) -> None:
        _end_inline_trigger()
        task = _task_at_work(frame)
        if task and task.task_id not in scenario_spec.CLOSING and not any(task is each for each in interrupted):
            interrupted.append(task)  # Only once: it still has to report.
            raise KeyboardInterrupt

    def watch() -> None:
        stream.read()
        ended.set()
        while True:
            signal.pthread_kill(main, signal.SIGUSR1)
            time.sleep(_EVERY_SECONDS)

    main = threading.get_ident()
    signal.signal(signal.SIGUSR1, interrupt)
    threading.Thread(target=watch, daemon=True).start()
    return ended


def _end_inline_trigger() -> None:
    with contextlib.suppress(RuntimeError):  # No event loop is running.
        for task in asyncio.all_tasks():
            if task.get_name() == wait.TASK_NAME and not task.cancelling():
                task.get_loop().call_soon_threadsafe(task.cancel)


def _task_at_work(frame: FrameType | None) -> BaseOperator | None:
    """None while Airflow's own code or an import runs, since neither survives being left halfway."""
    while frame:
        if frame.f_code.co_name in ("execute", "perform") and isinstance(
            task := frame.f_locals.get("self"), BaseOperator
        ):
            return task if frame.f_code.co_name == "perform" or not hasattr(task, "perform") else None
        if str(frame.f_globals.get("__name__")).startswith(
            ("airflow.sdk.execution_time.supervisor", "importlib", "logging")
        ):
            return None
        frame = frame.f_back
    return None
