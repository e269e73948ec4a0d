"""One try of one task: the result that it reports, and the state that it keeps across tries."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from pydantic import BaseModel

from nightrig.compat import tasks
from nightrig.errors import Inconclusive
from nightrig.kube import objects
from nightrig.kube.evidence import Evidence
from nightrig.kube.objects import Object
from nightrig.kube.times import stamps, workloads
from nightrig.kube.times.stamps import Stamps
from nightrig.kube.waits.spec import EndReason, Observation, Outcome
from nightrig.kube.writes.patching import Checkpoint
from nightrig.measurements import Collected, Measurement
from nightrig.reports.record import Platform, Status, Step, Versions
from nightrig.runtime import clearing, scenario_spec, shared_storage
from nightrig.runtime.boundary import Boundary
from nightrig.runtime.run import CLOCK_SKEW_SECONDS, Run

STEP_KEY = "step"

_MAX_PARTS_SHOWN = 24

_T = TypeVar("_T")


class Submitted(BaseModel):
    """An object that a task submitted, and that may be a workload."""

    uid: str
    kind: str
    name: str  # Without the parts that differ from run to run.


class StepResult(Step):
    """A step as it travels by XCom, with what the record keeps once for the whole run."""

    evidence: list[Evidence] = []  # noqa: RUF012 (pydantic copies defaults)
    platform: Platform | None = None
    parts: list[Step] = []  # noqa: RUF012 (if it judged many subjects, the steps that take its place)
    versions: Versions = {}  # noqa: RUF012
    warnings: list[str] = []  # noqa: RUF012
    storage: shared_storage.Location | None = None
    manifest_texts: dict[str, str] = {}  # noqa: RUF012
    measurements: list[Measurement] = []  # noqa: RUF012
    submitted: list[Submitted] = []  # noqa: RUF012
    stamps: list[Stamps] = []  # noqa: RUF012
    is_refusal: bool = False  # It failed because of the run's params.
    has_lost_its_objects: bool = False


class Attempt:
    def __init__(self, context: Any, check: str, subject: str) -> None:
        self.context = context
        self.run = Run.of(context)
        self.boundary = Boundary(self.run, context)
        self._watched: list[Object] = []
        self.seen: list[Object] = []  # The objects around which a failure is to be diagnosed.
        self.measured = Collected()
        self.is_about_a_result = False  # The platform has done its part, so no cause is to be found there.
        instance = context["ti"]
        index = -1 if instance.map_index is None else instance.map_index
        self.step = StepResult(
            task_id=instance.task_id, map_index=index, check=check, subject=subject, started=time.time()
        )

    @property
    def instance(self) -> tuple[str, int]:
        return self.step.task_id, self.step.map_index

    @property
    def is_last_try(self) -> bool:
        return bool(self.context["ti"].try_number > self.context["ti"].max_tries)

    @property
    def generation(self) -> int:
        """A number that grows when the task is cleared. Retries do not change it."""
        return int(self.context["ti"].max_tries)

    @cached_property
    def has_lost_its_objects(self) -> bool:
        return clearing.has_lost_its_objects(self.run, self.context, STEP_KEY)

    def require_objects(self) -> None:
        """Raise if the task was cleared after the cleanup, so that it does not wait for what is gone."""
        if self.has_lost_its_objects:
            raise Inconclusive(clearing.MESSAGE)

    def checkpoint(self, name: str, *, survives_clearing: bool = False) -> Checkpoint:
        """Return a value in Airflow's task state, which survives retries, deferrals and restarts."""
        self.require_objects()
        store = self.context["task_state_store"]
        key = f"nightrig.{name}" if survives_clearing else f"nightrig.{name}.{self.generation}"
        return Checkpoint(
            read=lambda: self.boundary.receive(store.get(key)),
            write=lambda value: store.set(key, self.boundary.seal(value)),
        )

    def once(self, name: str, compute: Callable[[], _T]) -> _T:
        """Return what `compute` returned at the first try."""
        checkpoint = self.checkpoint(name)
        value: _T | None = checkpoint.read()
        if value is None:
            value = compute()
            checkpoint.write(value)
        return value

    def add_to_timeline(self, written: Object, text: str) -> None:
        """Note a write, given the object that the API server returned."""
        version = objects.version_number(objects.version(written))
        seen = Observation(time=time.time(), subject=objects.title(written), text=text, version=version)
        self.step.timeline.append(seen)

    def add_created(self, obj: Object) -> None:
        """Put a new object on the timeline and, if it is a workload, have the cluster's times for it measured."""
        self.add_to_timeline(obj, "created")
        if stamps.may_be_workload(obj):
            name = obj["metadata"].get("generateName") or objects.name(obj)
            name = name.replace(self.run.owner.namespace, "").replace(self.run.owner.suffix, "").strip("-")
            self.step.submitted.append(Submitted(uid=objects.uid(obj), kind=obj["kind"], name=name))
            self.step.stamps += stamps.of_objects([obj])

    def require_met(self, outcomes: Sequence[Outcome]) -> None:
        """Put the waits on the timeline, and raise unless all were met."""
        for outcome in outcomes:
            self.step.timeline += outcome.timeline
            self._watched += outcome.objects
            if outcome.ending is not EndReason.MET:
                self.seen = [*outcome.objects, *self.seen]
                raise outcome.error()

    @property
    def preflight_failed(self) -> bool:
        """If so, nothing was created and the cluster may be unreachable. Asking it would only delay the report."""
        return task_states(self.context).get((scenario_spec.PREFLIGHT, -1)) == "failed"

    @property
    def any_task_failed(self) -> bool:
        return any(state in ("failed", "upstream_failed") for state in task_states(self.context).values())

    def report(self, *, final: bool = True) -> None:
        """Redact the step, and push it."""
        if self.has_lost_its_objects:
            self.step.end_with(Status.ERROR, Inconclusive(clearing.MESSAGE))
            self.step.has_lost_its_objects = True
        self.step.ended, self.step.storage = time.time(), shared_storage.current_location()
        self._add_measurements()
        is_from_cluster = self.run.has_used_cluster or bool(self._watched)
        self.boundary.learn_around([*self.seen, *self._watched], is_from_cluster=is_from_cluster)
        self.step = self.boundary.hide(self.step)
        self.boundary.hand_on()
        self.context["ti"].xcom_push(STEP_KEY, self.step.model_dump(mode="json"))
        if final and self.run.scenario.on_result:
            parts = self.step.parts or [self.step]
            for each in parts:
                if len(parts) <= _MAX_PARTS_SHOWN or each.status.is_problem:  # The run's summary counts the rest.
                    self.run.scenario.on_result(each)

    def _add_measurements(self) -> None:
        """Keep the timestamps of all that the task saw, since a workload may be gone before the run ends."""
        step = self.step
        gathered = [each for snapshot in step.evidence for each in snapshot.stamps]
        found = stamps.merge([*step.stamps, *stamps.of_objects([*self._watched, *self.seen]), *gathered])
        step.measurements, step.stamps = self.measured.values(), list(found.values())[: stamps.MAX_OBJECTS]
        awaited = stamps.of_objects(each for each in self._watched if not objects.is_terminating(each))
        step.workload_seconds = workloads.own_seconds(awaited, self.run.started - CLOCK_SKEW_SECONDS)


def task_states(context: Any) -> dict[tuple[str, int], str | None]:
    """Return the state of each task instance of the run, by task id and map index."""
    dag, run_id = context["dag"], context["run_id"]
    states = context["ti"].get_task_states(dag_id=dag.dag_id, run_ids=[run_id]).get(run_id, {})
    return {tasks.instance_of(dag, key): state for key, state in states.items()}
