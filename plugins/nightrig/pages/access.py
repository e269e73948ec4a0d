"""Who may see what, as Airflow's auth manager decides."""

from typing import Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.models.dag import DagModel


def may_read(user: Any, dag_id: str) -> bool:
    """A report quotes logs, and so may a cause in the overview."""
    details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))
    return all(
        get_auth_manager().is_authorized_dag(method="GET", access_entity=entity, details=details, user=user)
        for entity in (DagAccessEntity.RUN, DagAccessEntity.TASK_LOGS)
    )
