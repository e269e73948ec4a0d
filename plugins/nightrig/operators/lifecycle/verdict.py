"""Judge the run, store its record, and give it its state in Airflow."""

import datetime
import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from nightrig.errors import NightrigError, SetupError
from nightrig.kube import evidence
from nightrig.operators import links
from nightrig.operators.lifecycle import refusal
from nightrig.profiles import choosing
from nightrig.profiles.model import Budget
from nightrig.reports import budgets, judging, known_failures, known_failures_file
from nightrig.reports.judging import Instance
from nightrig.reports.record import KnownFailure, Platform, Record, Schedule, Status, Step
from nightrig.runtime import clearing, connection, scenario_spec, shared_storage
from nightrig.runtime.attempt import STEP_KEY, Attempt, StepResult, task_states
from nightrig.runtime.boundary import Boundary
from nightrig.runtime.run import Run
from nightrig.runtime.run_measurements import RunMeasurements
from nightrig.settings import Settings

FOLDER_KEY = "folder"

_MAX_MANIFEST_TEXTS = 2**20


class VerdictOperator(BaseOperator):
    """Airflow calls a run successful whenever its teardowns are. This one fails unless the verdict is green."""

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
            self._conclude(_record(run, context), run, context)

    def _conclude(self, record: Record, run: Run, context: Any) -> None:
        if self.scenario.keeps_history:
            from nightrig.reports import notifications

            record.warnings += run.redactor.hide(
                [f"A notifier cannot be loaded. {each}" for each in notifications.load()[1]]
            )
            self._store(record, context)
            self._notify(record, context)
        if self.scenario.on_result:
            self.scenario.on_result(record)
        if self.scenario.keeps_history:
            self._tidy_history(record.dag_id)
        for warning in record.warnings:
            self.log.warning("%s", warning)
        if record.verdict is not Status.PASSED:
            first = [f"{record.heading(step)}: {step.summary}" for step in record.problems[:1]]
            raise AirflowFailException("\n".join([f"{record.dag_id} {record.verdict.words}: {record.tally}", *first]))
        self.log.info("%s passed: %s", record.dag_id, record.tally)

    def _store(self, record: Record, context: Any) -> None:
        from nightrig import storage  # Parsing a DAG should not pay for fsspec.
        from nightrig.reports import history, store

        folder = store.folder(record.dag_id, record.run_id, context["dag_run"].run_after)
        record.report_url = links.report_url(record.dag_id, record.run_id)
        try:
            if clearing.was_cleared(context):  # It may have no earlier entry by which the history could tell its age.
                name, verdicts = folder.rpartition("/")[2], history.verdicts_of(record.dag_id)
                is_new = all(each.folder != name for each in verdicts)
                record.is_uncounted |= is_new and any(each.folder > name for each in verdicts)
            store.save(record, folder)
            context["ti"].xcom_push(FOLDER_KEY, storage.shown() + folder.removeprefix(storage.url()))
            self.log.info("The report is %s", record.report_url)
        except SetupError as error:
            judging.add_error(record, self.task_id, str(error), time.time())

    def _notify(self, record: Record, context: Any) -> None:
        from nightrig.reports import notifications

        try:
            notifications.send(record, record.report_url, context)
        except SetupError as error:
            record.warnings.append(str(error))

    def _tidy_history(self, dag_id: str) -> None:
        """Errors here are only logged, since they say nothing about the platform."""
        from nightrig.reports import check_history, history

        try:
            verdicts = history.verdicts_of(dag_id)
            check_history.save_checkpoint(verdicts)
            if age := Settings().retention:
                pruned = history.prune(dag_id, age, check_history.key_runs(verdicts))
                self.log.info("Pruned the evidence of %d old runs.", pruned)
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
    results, collected, measured = [], evidence.Collector(), RunMeasurements()
    for found in _step_results(context, instances):  # One at a time, since each may bring megabytes.
        collected.add(found.evidence, found.ended, of_trouble=found.status.is_problem)
        measured.add(found)
        results.append(found.model_copy(update={"evidence": [], "stamps": []}))
    results.sort(key=lambda each: each.ended)
    plain = [Step.model_validate(each.model_dump()) for each in results]
    steps = judging.steps_from(scenario_spec.tasks_of(run.dag), instances, plain, now, run.skipped_tasks)
    steps = judging.split_by_subject(steps, _parts(results, instances))
    mistakes = _param_errors(run)
    steps += [] if run.scenario.cluster else mistakes  # A scenario with a cluster has its preflight to say so.
    steps, known = _with_known_failures(run, steps, instances, now)
    steps += _storage_errors(results, run.started)
    measurements, left_out = measured.join(steps)
    of_budgets = budgets.judge(_budgets(run), measurements, steps, now)
    steps += known_failures.mark(of_budgets, known, _date(now)) if known else of_budgets
    titles = dict(run.scenario.checks)
    if of_budgets:
        titles.setdefault(budgets.CHECK, budgets.TITLE)
    checks = judging.checks_from(titles, steps)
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
        measurements=measurements,
        platform=next((each.platform for each in results if each.platform), Platform()),
        versions={name: found for each in results for name, found in each.versions.items()},
        evidence=collected.evidence(),
        manifests=_manifest_texts(results),
        schedule=_schedule(run),
        warnings=[
            *(text for each in results for text in each.warnings),
            *known_failures.warnings(known, checks),
            *left_out,
        ],
        is_refused=bool(mistakes) or any(each.is_refusal for each in results),
        is_uncounted=any(each.has_lost_its_objects for each in results),
    )


def _parts(results: Sequence[StepResult], instances: Mapping[Instance, str | None]) -> dict[Instance, list[Step]]:
    """Return the tasks' steps for each subject. Those of a task that passed and was then marked failed do not count."""
    by_instance = {(each.task_id, each.map_index): each for each in results}
    return {
        key: each.parts for key, each in by_instance.items() if each.status.is_problem or instances[key] != "failed"
    }


def _with_known_failures(
    run: Run, steps: list[Step], instances: Mapping[Instance, str | None], now: float
) -> tuple[list[Step], list[KnownFailure]]:
    """Return the steps as the known failures change them, and those entries. A bad file is an error of its own."""
    try:
        of_cluster = connection.known_failures(run.conn_id) if run.uses_default_connection else []
        if not (entries := known_failures.for_dag([*known_failures_file.read(), *of_cluster], run.dag.dag_id)):
            return steps, []
        today = _date(now)
    except SetupError as error:
        summary = f"{error} No failure counts as known until then."
        return [
            *steps,
            Step(task_id="known-failures", status=Status.ERROR, summary=summary, started=now, ended=now),
        ], []
    entries = [each.model_copy(update={"reason": run.redactor.hide(each.reason)}) for each in entries]
    ancestors = {task.task_id: task.get_flat_relative_ids(upstream=True) for task in run.dag.tasks}
    upstream_failed = {each for each, state in instances.items() if state == "upstream_failed"}
    return known_failures.mark_blocked(known_failures.mark(steps, entries, today), upstream_failed, ancestors), entries


def _budgets(run: Run) -> dict[str, Budget]:
    """A scenario without a cluster has no profile of its own, and one DAG, whose budgets are under `default`."""
    if run.scenario.cluster:
        return run.scenario.profile.budgets_of(run.dag.dag_id)
    return choosing.for_scenario(run.dag.dag_id)[0].settings.budgets.get(run.dag.dag_id, {})


def _date(seconds: float) -> datetime.date:
    return datetime.datetime.fromtimestamp(seconds, Settings().timezone).date()


def _manifest_texts(results: Sequence[StepResult]) -> dict[str, str]:
    texts = {name: text for each in results for name, text in each.manifest_texts.items()}
    sizes = itertools.accumulate(map(len, texts.values()))
    return {name: texts[name] for name, size in zip(texts, sizes, strict=True) if size <= _MAX_MANIFEST_TEXTS}


def _schedule(run: Run) -> Schedule | None:
    """Return the DAG's schedule, or None if it has one that is neither a cron expression nor an interval."""
    timetable = run.dag.timetable
    delta, zone = getattr(timetable, "delta", None), getattr(timetable, "timezone", "UTC")
    schedule = Schedule(
        cron=getattr(timetable, "expression", ""),
        timezone=getattr(zone, "key", str(zone)),
        seconds=delta.total_seconds() if isinstance(delta, datetime.timedelta) else 0,
        is_of_profile=bool(run.site.schedule),
    )
    return schedule if schedule.cron or schedule.seconds or not timetable.can_be_scheduled else None


def _param_errors(run: Run) -> list[Step]:
    try:
        refusal.validate_names(run)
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
