"""The states of a run's task instances, for the tasks that close it."""

from typing import Any

from nightrig.reports.judging import Instance
from nightrig.runtime import scenario_spec


def of_run(context: Any) -> dict[Instance, str | None]:
    dag, run_id = context["dag"], context["run_id"]
    keyed = context["ti"].get_task_states(dag_id=dag.dag_id, run_ids=[run_id]).get(run_id, {})
    mapped = {task.task_id for task in dag.tasks if task.is_mapped or task.get_closest_mapped_task_group()}
    states: dict[Instance, str | None] = {}
    for key, state in keyed.items():
        task_id, _, index = key.rpartition("_")  # Airflow joins a map index to the id this way.
        is_mapped = key not in dag.task_dict and task_id in mapped and index.isdigit()
        states[(task_id, int(index)) if is_mapped else (key, -1)] = state
    return states


def nothing_was_created(context: Any) -> bool:
    """Then the cluster may be unreachable, and asking it would only delay the report."""
    return of_run(context).get((scenario_spec.PREFLIGHT, -1)) == "failed"


def body_has_failed(context: Any) -> bool:
    return any(state in ("failed", "upstream_failed") for state in of_run(context).values())
