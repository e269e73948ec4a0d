"""Airflow's private parts for running DAGs. The functions import them, since importing Airflow reads its settings."""

import contextlib
import importlib
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

DAG_MODULE_PREFIX = "unusual_prefix_"  # Of the name under which Airflow imports a DAG file.
TASK_RUNNER_MODULE = "airflow.sdk.execution_time.task_runner"
TASK_API_RELEASES = (("apache-airflow-core", "3.3.2"), ("cadwyn", "7.0.0"))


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


def start_task_api() -> None:
    """Start the in-process task API early, without the routes for its past versions.

    Building those routes takes longer than most scenarios' tasks together. With any release but the locked one this
    does nothing, and the first task starts the API as usual.
    """
    if any(version(name) != release for name, release in TASK_API_RELEASES):
        return
    from airflow.api_fastapi.execution_api.routes import execution_api_router as router
    from airflow.sdk.execution_time import supervisor
    from cadwyn import Version, VersionBundle
    from cadwyn.route_generation import _DELETED_ROUTE_TAG

    versions = importlib.import_module("airflow.api_fastapi.execution_api.versions")
    every = versions.bundle
    current = Version(every.versions[0].value)
    vars(versions)["bundle"] = VersionBundle(every.head_version, current, api_version_var=every.api_version_var)
    router.routes[:] = [each for each in router.routes if _DELETED_ROUTE_TAG not in getattr(each, "tags", ())]
    supervisor.in_process_api_server().app  # noqa: B018 (reading it starts it)


def decorate_task_requests(decorator: Callable[[Any], Any]) -> None:
    """Decorate the method through which a task under `DAG.test` asks Airflow for XCom, state and connections."""
    with contextlib.suppress(ImportError, AttributeError):  # Runs still work with a release that has moved it.
        comms = importlib.import_module("airflow.sdk.execution_time.supervisor").InProcessSupervisorComms
        comms.send = decorator(comms.send)
