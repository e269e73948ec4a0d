"""Shortcuts through what Airflow does for every task, for a process that runs all the tasks and is then thrown away."""

import functools
import importlib
import json
import threading
from importlib.metadata import version
from typing import Any

from nightrig.compat import execution

LOCKED_RELEASES = (("apache-airflow-core", "3.3.2"), ("cadwyn", "7.0.0"), ("fastapi", "0.136.3"))
TASK_API_THREAD = "InProcessExecutionAPI-loop"

_MAX_REMEMBERED_BYTES = 32 * 1024
_RULES_FOR_ALL = ("all_success", "all_done", "all_done_setup_success")


def take() -> None:
    """Apply all the shortcuts to this process. With any release but the locked ones, it does nothing."""
    if all(version(name) == release for name, release in LOCKED_RELEASES):
        _build_task_api()
        _remember_dependencies()
        _answer_in_one_thread()
        _remember_valid_schemas()
        _remember_xcoms()
        _pass_over_later_tasks()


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
    """Airflow checks each param's schema several times for each task, and builds a validator for each argument."""
    task_runner: Any = importlib.import_module(execution.TASK_RUNNER_MODULE)
    task_runner.TypeAdapter = functools.cache(task_runner.TypeAdapter)
    validator: Any = importlib.import_module("jsonschema").Draft202012Validator
    check, valid = validator.check_schema, set()

    def check_schema(schema: Any, **options: Any) -> None:
        if (key := json.dumps([schema, options], default=repr)) not in valid:
            check(schema, **options)
            valid.add(key)

    validator.check_schema = staticmethod(check_schema)


def _remember_xcoms() -> None:
    """Answer a task's read of an XCom from memory. Every write passes here too, since all tasks share the process."""
    from airflow.sdk.execution_time import comms

    replies: dict[tuple[str, ...], dict[str, Any]] = {}  # For each key of a task, the reply to each request.

    def remembering(send: Any) -> Any:
        def wrapper(channel: Any, msg: Any) -> Any:
            if not isinstance(msg, comms.GetXCom | comms.GetXComSequenceSlice | comms.SetXCom | comms.DeleteXCom):
                return send(channel, msg)
            known = replies.setdefault((msg.dag_id, msg.run_id, msg.task_id, msg.key), {})
            if isinstance(msg, comms.SetXCom | comms.DeleteXCom):
                known.clear()
                return send(channel, msg)
            if (request := msg.model_dump_json()) not in known:
                reply = send(channel, msg)
                if not isinstance(reply, comms.XComResult | comms.XComSequenceSliceResult) or _is_large(reply):
                    return reply
                known[request] = reply
            return known[request].model_copy(deep=True)

        return wrapper

    execution.decorate_task_requests(remembering)


def _is_large(reply: Any) -> bool:
    return len(reply.model_dump_json()) > _MAX_REMEMBERED_BYTES


def _pass_over_later_tasks() -> None:
    """After each task, Airflow evaluates the dependencies of all that are left, with queries for each mapped one."""
    dag_run: Any = importlib.import_module("airflow.models.dagrun").DagRun
    get_ready = dag_run._get_ready_tis

    def get_ready_tis(run: Any, candidates: list[Any], finished: list[Any], session: Any) -> Any:
        ended = {each.task_id for each in finished}
        unsuccessful = {each.task_id for each in finished if each.state != "success"}

        def must_wait(task: Any) -> bool:
            upstream = task.upstream_task_ids
            return task.trigger_rule in _RULES_FOR_ALL and not (upstream <= ended or upstream & unsuccessful)

        return get_ready(run, [each for each in candidates if not must_wait(each.task)], finished, session)

    dag_run._get_ready_tis = get_ready_tis
