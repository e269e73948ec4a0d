"""One try of one task: what it has to report, and what it remembers from earlier tries."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from nightrig.kube.evidence import Evidence
from nightrig.kube.objects import Object
from nightrig.kube.waits.spec import EndReason, Observation, Outcome
from nightrig.kube.writes.patching import Checkpoint
from nightrig.reports.record import Platform, Record, Step
from nightrig.runtime import shared_storage
from nightrig.runtime.run import Run

STEP_KEY = "step"

_T = TypeVar("_T")

listeners: list[Callable[[Step | Record], None]] = []
"""Told of each finished step, and of the record, by the tasks that run in this process."""


class StepResult(Step):
    """A step as it travels by XCom, with what the record keeps once for the whole run."""

    evidence: list[Evidence] = []  # noqa: RUF012 (pydantic copies defaults)
    platform: Platform | None = None
    storage: shared_storage.Location | None = None


class Attempt:
    def __init__(self, context: Any, check: str, subject: str) -> None:
        self.context = context
        self.run = Run.of(context)
        self.seen: list[Object] = []  # The objects around which a failure is to be diagnosed.
        instance = context["ti"]
        index = -1 if instance.map_index is None else instance.map_index
        self.step = StepResult(
            task_id=instance.task_id, map_index=index, check=check, subject=subject, started=time.time()
        )

    @property
    def is_last(self) -> bool:
        return bool(self.context["ti"].try_number > self.context["ti"].max_tries)

    @property
    def turn(self) -> int:
        """The same for every retry, and higher once the task has been cleared."""
        return int(self.context["ti"].max_tries)

    def notebook(self, name: str, *, outlasts_clearing: bool = False) -> Checkpoint:
        """Survives retries, deferrals and restarts."""
        store = self.context["task_state_store"]
        key = f"nightrig.{name}" if outlasts_clearing else f"nightrig.{name}.{self.turn}"
        return Checkpoint(read=lambda: store.get(key), write=lambda value: store.set(key, value))

    def once(self, name: str, compute: Callable[[], _T]) -> _T:
        """What `compute` gave at the first try."""
        notebook = self.notebook(name)
        value: _T | None = notebook.read()
        if value is None:
            value = compute()
            notebook.write(value)
        return value

    def note(self, subject: str, text: str) -> None:
        self.step.timeline.append(Observation(time=time.time(), subject=subject, text=text))

    def require_met(self, outcomes: Sequence[Outcome]) -> None:
        """Put the waits on the timeline, and raise unless all were met."""
        for outcome in outcomes:
            self.step.timeline += outcome.timeline
            if outcome.ending is not EndReason.MET:
                self.seen = [*outcome.objects, *self.seen]
                raise outcome.error()

    def report(self, *, final: bool = True) -> None:
        self.step.ended, self.step.storage = time.time(), shared_storage.current_location()
        self.context["ti"].xcom_push(STEP_KEY, self.step.model_dump(mode="json"))
        for listener in listeners if final else []:
            listener(self.step)
