"""Start Airflow's in-process task API early, and without the routes for its past versions.

Building those takes longer than most scenarios' tasks together, and the only client here is the current one. This
leans on Airflow's internals, so with any release but the one in the lock the first task starts the API as usual.
"""

import importlib
from importlib.metadata import version

_KNOWN_RELEASES = {"apache-airflow-core": "3.3.2", "cadwyn": "7.0.0"}


def start() -> None:
    if any(version(name) != release for name, release in _KNOWN_RELEASES.items()):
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
