"""The private parts of Airflow's API server that the pages need: its login, its permissions and its database."""

import datetime
from typing import Any, NamedTuple

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep, get_user
from airflow.models.dag import DagModel
from airflow.models.taskinstance import TaskInstance
from airflow.models.taskinstancehistory import TaskInstanceHistory
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session
from sqlalchemy import select

__all__ = ["GetUserDep", "Try", "current_try", "get_user", "has_xcom", "may_read_runs_and_logs", "tries_of"]


class Try(NamedTuple):
    """One try of a task instance. The fields are columns of Airflow's tables."""

    task_id: str
    map_index: int
    try_number: int
    state: str | None
    start_date: datetime.datetime | None
    end_date: datetime.datetime | None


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


def current_try(dag_id: str, run_id: str, task_id: str) -> Try | None:
    return next(iter(_tries(TaskInstance, dag_id=dag_id, run_id=run_id, task_id=task_id)), None)


def tries_of(dag_id: str, run_id: str) -> list[Try]:
    """Return the earlier and the current tries of all a run's tasks. There are none if Airflow does not know it."""
    return [
        each for table in (TaskInstanceHistory, TaskInstance) for each in _tries(table, dag_id=dag_id, run_id=run_id)
    ]


def _tries(table: Any, **where: str) -> list[Try]:
    query = select(*(getattr(table, column) for column in Try._fields)).filter_by(**where)
    with create_session() as session:
        return [Try(*row) for row in session.execute(query)]
