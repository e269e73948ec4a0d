"""Start a parallel search."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from nightrig.errors import CheckFailed, SetupError
from nightrig.kube.api import access
from nightrig.kube.api.access import Permission
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.kinds import POD
from nightrig.kube.manifests import Manifest
from nightrig.operators import wording
from nightrig.operators.base import StepOperator
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run
from nightrig.search import driver
from nightrig.search.namespace import JOB, KINDS, SERVICE, Namespace


class SearchOperator(StepOperator):
    """Start a `ParallelSearch` on the run's cluster, in its namespace. The output is the Job, for a `SearchSensor`.

    :param search: a function that takes `parallel`, which stands for `ParallelSearch`, and returns what `fit` returns.
    """

    def __init__(self, *, search: Callable[..., Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.search = search

    def describe(self, params: Mapping[str, Any]) -> str:
        return f"Starts a parallel search as a Job, with {wording.function(self.search)}."

    def describe_output(self) -> str:
        return f"the Job that {self.task_id} started"

    def validate(self, run: Run) -> None:
        functions.validate(self.search, [*self.args, "parallel"])

    def plan(self, run: Run, mode: Mode) -> Plan:
        if mode is Mode.ONLINE:
            return Plan(output_kinds=[JOB], permissions=self._permissions(run))
        return Plan(manifests=self._preview(run) if mode is Mode.PREVIEW else [])

    def _preview(self, run: Run) -> list[Manifest]:
        parallel = functools.partial(
            driver.Preview,
            Namespace(Cluster(_no_cluster), run.namespace, run.owner),
            task_name=self._task_name(run, -1),
        )
        planned = functions.call(self.search, run, self.args, parallel=lambda: parallel) if not self.args else None
        return [Manifest(each, self.task_id) for each in getattr(planned, "manifests", [])]

    def _permissions(self, run: Run) -> list[Permission]:
        """Include those of the default storage, since the function's choice is not known yet."""
        verbs = ("create", "get", "list", "watch", "delete")
        proxy = [Permission(SERVICE, "proxy", run.namespace, verb) for verb in ("get", "update", "delete")]
        port_forward = [Permission(POD, "portforward", run.namespace, verb) for verb in ("get", "create")]
        return [
            *(Permission(kind, "", run.namespace, verb) for kind in KINDS for verb in verbs),
            *(proxy if access.missing(run.cluster, port_forward) else port_forward),  # Either reaches the store.
            Permission(POD, "", run.namespace, "list"),
        ]

    def perform(self, attempt: Attempt) -> Any:
        run, step = attempt.run, attempt.step
        here = Namespace(run.cluster, run.namespace, run.owner)
        parallel = functools.partial(driver.create_in, here, task_name=self._task_name(run, step.map_index))
        started = functions.call(self.search, run, self.args, parallel=lambda: parallel)
        if not isinstance(started, driver.ParallelSearch) or not started.job_name:
            raise SetupError(f"{functions.name_of(self.search)} must return parallel(search).fit(X, y). Correct it.")
        job = here.get(JOB, started.job_name)
        if job is None:
            raise CheckFailed(
                f"Job/{started.job_name} is not in namespace {run.namespace}, where it was to be created."
            )
        attempt.add_created(job)
        step.summary = f"Started {started.progress()[1]} candidates on {job['spec']['parallelism']} workers."
        return job

    def _task_name(self, run: Run, map_index: int) -> str:
        """Return a name that is the same at each try, so that a retry replaces the search and does not double it."""
        mapped = f"-{map_index}" if map_index >= 0 else ""
        name = self.task_id.encode("ascii", "ignore").decode().strip("._-")[:150] or "search"
        return f"{name}{mapped}-{run.owner.suffix}"


def _no_cluster() -> NoReturn:
    raise SetupError("A preview asks no cluster.")
