"""Work that Airflow repeats for every task, and that a process which runs all the tasks need do only once."""

import functools
import importlib
import json
import threading
from importlib.metadata import version
from typing import Any

LOCKED_RELEASES = (("apache-airflow-core", "3.3.2"), ("cadwyn", "7.0.0"), ("fastapi", "0.136.3"))
TASK_API_THREAD = "InProcessExecutionAPI-loop"


def take() -> None:
    """Apply all the shortcuts to this process. With any release but the locked ones, it does nothing."""
    if all(version(name) == release for name, release in LOCKED_RELEASES):
        _build_task_api()
        _remember_dependencies()
        _answer_in_one_thread()
        _remember_valid_schemas()


def _build_task_api() -> None:
    """Build the in-process task API without the routes for its past versions, which take longer than most tasks."""
    from airflow.api_fastapi.execution_api.routes import execution_api_router as router
    from airflow.sdk.execution_time import supervisor
    from cadwyn import Version, VersionBundle
    from cadwyn.route_generation import _DELETED_ROUTE_TAG

    versions = importlib.import_module("airflow.api_fastapi.execution_api.versions")
    every = versions.bundle
    current = Version(every.versions[0].value)
    vars(versions)["bundle"] = VersionBundle(every.head_version, current, api_version_var=every.api_version_var)
    router.routes[:] = [each for each in router.routes if _DELETED_ROUTE_TAG not in getattr(each, "tags", ())]
    supervisor.in_process_api_server().app._cadwyn_initialize()


def _remember_dependencies() -> None:
    """The task API overrides dependencies, and FastAPI then inspects every one again for each request."""
    utils: Any = importlib.import_module("fastapi.dependencies.utils")
    analyse = utils.get_dependant

    @functools.lru_cache(maxsize=1000)
    def remembered(scopes: tuple[str, ...], **arguments: Any) -> Any:
        return analyse(parent_oauth_scopes=list(scopes), **arguments)

    def get_dependant(**arguments: Any) -> Any:
        if arguments.keys() != {"path", "call", "name", "parent_oauth_scopes", "scope"}:  # It is building a route.
            return analyse(**arguments)
        return remembered(tuple(arguments.pop("parent_oauth_scopes") or ()), **arguments)

    utils.get_dependant = get_dependant


def _answer_in_one_thread() -> None:
    """FastAPI hands each part of a request to a pool of threads. The task API gets one request at a time."""
    to_thread: Any = importlib.import_module("anyio.to_thread")
    in_pool = to_thread.run_sync

    async def run_sync(function: Any, *arguments: Any, **options: Any) -> Any:
        if threading.current_thread().name == TASK_API_THREAD:
            return function(*arguments)
        return await in_pool(function, *arguments, **options)

    to_thread.run_sync = run_sync


def _remember_valid_schemas() -> None:
    """Airflow checks each param's schema against the metaschema several times for each task."""
    validator: Any = importlib.import_module("jsonschema").Draft202012Validator
    check, valid = validator.check_schema, set()

    def check_schema(schema: Any, **options: Any) -> None:
        if (key := json.dumps([schema, options], default=repr)) not in valid:
            check(schema, **options)
            valid.add(key)

    validator.check_schema = staticmethod(check_schema)
