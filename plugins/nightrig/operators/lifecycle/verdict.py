"""Judge the run, store its record, and give it its state in Airflow."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from nightrig.errors import NightrigError, SetupError
from nightrig.kube import evidence
from nightrig.operators import links
from nightrig.reports import judging
from nightrig.reports.judging import Instance
from nightrig.reports.record import Platform, Record, Status, Step
from nightrig.runtime import scenario_spec, selection, shared_storage
from nightrig.runtime.attempt import STEP_KEY, Attempt, StepResult, task_states
from nightrig.runtime.boundary import Boundary
from nightrig.runtime.run import Run
from nightrig.settings import Settings

FOLDER_KEY = "folder"


class VerdictOperator(BaseOperator):
    """Airflow calls a run successful whenever its teardowns are. This one fails unless every check has passed."""

    ui_color = "#e5f5ea"
    operator_extra_links = (links.ReportLink(),)

    def __init__(self, *, scenario: scenario_spec.ScenarioSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scenario = scenario

    def execute(self, context: Any) -> None:
        run = Run.of(context)
        boundary = Boundary(run, context)
        with boundary.guard_logs():
            boundary.inherit()
            boundary.mask()
            self._conclude(_record(run, context), context)

    def _conclude(self, record: Record, context: Any) -> None:
        if self.scenario.keeps_history:
            self._store(record, context)
        if self.scenario.on_result:
            self.scenario.on_result(record)
        if self.scenario.keeps_history:
            self._notify_and_prune(record, context)
        if record.verdict is not Status.PASSED:
            first = [f"{record.heading(step)}: {step.summary}" for step in record.problems[:1]]
            raise AirflowFailException("\n".join([f"{record.dag_id} {record.verdict.words}: {record.tally}", *first]))
        self.log.info("%s passed: %s", record.dag_id, record.tally)

    def _store(self, record: Record, context: Any) -> None:
        from nightrig import storage  # Parsing a DAG should not pay for fsspec.
        from nightrig.reports import store

        folder = store.folder(record.dag_id, record.run_id, context["dag_run"].run_after)
        try:
            store.save(record, folder)
            context["ti"].xcom_push(FOLDER_KEY, storage.shown() + folder.removeprefix(storage.url()))
            self.log.info("The report is %s", links.report_url(record.dag_id, record.run_id))
        except SetupError as error:
            judging.add_error(record, self.task_id, str(error), time.time())

    def _notify_and_prune(self, record: Record, context: Any) -> None:
        """Errors here are only logged, since they say nothing about the platform."""
        from nightrig.reports import history, notifications

        try:
            notifications.send(record, links.report_url(record.dag_id, record.run_id), context)
        except SetupError as error:
            self.log.error("%s", error)
        try:
            if age := Settings().retention:
                self.log.info("Pruned the evidence of %d old runs.", history.prune(record.dag_id, age))
        except SetupError as error:
            self.log.error("Nothing was pruned. %s", error)


def report_failure(context: Any) -> None:
    """Report a step for a task that raised without doing so, such as one that is not ours. It is a callback."""
    instance, error = context["ti"], context.get("exception")
    if error is None or instance.task_id == scenario_spec.VERDICT:
        return
    if instance.xcom_pull(task_ids=instance.task_id, key=STEP_KEY, map_indexes=instance.map_index):
        return
    (task,) = [each for each in scenario_spec.tasks_of(context["dag"]) if each.task_id == instance.task_id]
    failed = Attempt(context, task.check, task.subject if instance.map_index < 0 else "")
    failed.boundary.inherit()
    if isinstance(error, KeyboardInterrupt):
        failed.step.end_with(Status.INTERRUPTED, NightrigError("The run was interrupted."))
    else:
        known = error if isinstance(error, NightrigError) else NightrigError(f"Task {task.task_id} raised {error!r}.")
        failed.step.end_with(Status.ERROR, known)
    failed.report()


def _record(run: Run, context: Any) -> Record:
    """Return the run's record. Its steps were redacted by their own tasks."""
    now = time.time()
    instances = task_states(context)
    results, collected = [], evidence.Collector()
    for found in _step_results(context, instances):  # One at a time, since each may bring megabytes.
        collected.add(found.evidence, found.ended, of_trouble=found.status.is_problem)
        results.append(found.model_copy(update={"evidence": []}))
    results.sort(key=lambda each: each.ended)
    plain = [Step.model_validate(each.model_dump()) for each in results]
    steps = judging.steps_from(scenario_spec.tasks_of(run.dag), instances, plain, now, run.skipped_tasks)
    steps += [] if run.scenario.cluster else _selection_errors(run)
    steps += _storage_errors(results, run.started)
    checks = judging.checks_from(run.scenario.checks, steps)
    return Record(
        dag_id=run.dag.dag_id,
        run_id=run.owner.run_id,
        description=run.dag.description or "",
        started=min([run.started, *(step.started for step in steps)]),
        ended=now,
        verdict=judging.verdict_from(checks, steps),
        params=run.redactor.hide(run.params),
        namespace=run.namespace if run.scenario.cluster else "",
        checks=checks,
        steps=steps,
        platform=next((each.platform for each in results if each.platform), Platform()),
        evidence=collected.evidence(),
    )


def _selection_errors(run: Run) -> list[Step]:
    """Return an error if the `checks` param is wrong. A scenario with a cluster has its preflight to say so."""
    try:
        selection.chosen_checks(run.dag, run.params)
    except SetupError as error:
        return [Step(task_id="params", status=Status.ERROR, summary=str(error), started=run.started, ended=run.started)]
    return []


def _storage_errors(results: Sequence[StepResult], started: float) -> list[Step]:
    """Return an error if the workers' storage differs. It is dated first, since it may explain other failures."""
    places = {each.task_id: each.storage for each in results} | {
        scenario_spec.VERDICT: shared_storage.current_location()
    }
    problem = shared_storage.mismatch({task_id: place for task_id, place in places.items() if place})
    step = Step(task_id="storage", status=Status.ERROR, summary=problem, started=started, ended=started)
    return [step] if problem else []


def _step_results(context: Any, instances: Mapping[Instance, str | None]) -> Iterator[StepResult]:
    for (task_id, index), state in instances.items():
        if state in ("success", "failed") and (
            pushed := context["ti"].xcom_pull(task_ids=task_id, key=STEP_KEY, map_indexes=index)
        ):
            yield StepResult.model_validate(pushed)
