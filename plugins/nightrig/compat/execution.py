"""Airflow's private parts for running DAGs. The functions import them, since importing Airflow reads its settings."""

import contextlib
import importlib
from collections.abc import Callable
from typing import Any

DAG_MODULE_PREFIX = "unusual_prefix_"  # Of the name under which Airflow imports a DAG file.
TASK_RUNNER_MODULE = "airflow.sdk.execution_time.task_runner"
_TEST_RUN_MODULES = (TASK_RUNNER_MODULE, "airflow.dag_processing.dagbag", "airflow.dag_processing.collection", "a2wsgi")


def load_command() -> Callable[[], None]:
    """Return the function behind the `airflow` command."""
    from airflow.__main__ import main

    return main


def create_tables() -> None:
    """Create the tables in the database that Airflow is configured to use."""
    from airflow.utils import db

    db.upgradedb()


def recorded_import_error() -> str:
    """Return the traceback of a DAG file that Airflow could not import, or "" if there is none."""
    from airflow.models.errors import ParseImportError
    from airflow.utils.session import create_session

    with create_session(scoped=False) as session:
        return session.query(ParseImportError.stacktrace).limit(1).scalar() or ""


def use_configured_database() -> None:
    """Connect Airflow to the throwaway SQLite file that its settings name now, and not the one at its import."""
    from airflow import settings
    from sqlalchemy import event

    settings.configure_vars()
    settings.reconfigure_orm()
    # Otherwise each commit waits for the disk.
    event.listen(settings.engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=OFF"))


def import_test_run() -> None:
    """Import what `DAG.test` would import at its start, and have SQLAlchemy analyse Airflow's models."""
    from sqlalchemy import orm

    for name in _TEST_RUN_MODULES:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    orm.configure_mappers()


def decorate_task_requests(decorator: Callable[[Any], Any]) -> None:
    """Decorate the method through which a task under `DAG.test` asks Airflow for XCom, state and connections."""
    with contextlib.suppress(ImportError, AttributeError):  # Runs still work with a release that has moved it.
        comms = importlib.import_module("airflow.sdk.execution_time.supervisor").InProcessSupervisorComms
        comms.send = decorator(comms.send)
