"""The private parts of Airflow's API server that the pages need: its login, its permissions and its database."""

from typing import Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep, get_user
from airflow.models.dag import DagModel
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session

__all__ = ["GetUserDep", "get_user", "has_xcom", "may_read_runs_and_logs"]


def may_read_runs_and_logs(user: Any, dag_id: str) -> bool:
    details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))
    return all(
        get_auth_manager().is_authorized_dag(method="GET", access_entity=entity, details=details, user=user)
        for entity in (DagAccessEntity.RUN, DagAccessEntity.TASK_LOGS)
    )


def has_xcom(dag_id: str, run_id: str, task_id: str, key: str) -> bool:
    query = XComModel.get_many(dag_ids=dag_id, run_id=run_id, task_ids=task_id, key=key, limit=1)
    with create_session() as session:
        return session.scalars(query).first() is not None
