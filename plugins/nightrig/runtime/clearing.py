"""Recognise a task that was cleared by itself, after the cleanup had removed the objects that it needs."""

from typing import Any

from nightrig.reports.record import Status
from nightrig.runtime import scenario_spec
from nightrig.runtime.run import Run

MESSAGE = (
    "This task was cleared after the cleanup had removed the run's objects, so it shows nothing of the platform. "
    "Clear the whole run, or trigger a new one. The earlier attempt's report has what happened at first."
)


def was_cleared(context: Any) -> bool:
    return bool(getattr(context["dag_run"], "clear_number", 0))


def has_lost_its_objects(run: Run, context: Any, step_key: str) -> bool:
    """Return whether a task upstream created something before the last cleanup, and has not run since."""
    task = context["task"]
    if not was_cleared(context) or task.task_id in scenario_spec.CLOSING:
        return False

    def steps_of(task_id: str) -> list[dict[str, Any]]:
        return list(filter(None, context["ti"].xcom_pull(task_ids=[task_id], key=step_key) or []))

    # Airflow keeps the XCom of a cleared task until that task starts again.
    cleanups = [each["ended"] for each in steps_of(scenario_spec.CLEANUP) if each["status"] != Status.NOT_APPLICABLE]
    return bool(cleanups) and any(
        step["ended"] < cleanups[0]
        and (step["manifests"] or (task_id == scenario_spec.NAMESPACE and run.has_own_namespace))
        for task_id in task.get_flat_relative_ids(upstream=True)
        for step in steps_of(task_id)
    )
