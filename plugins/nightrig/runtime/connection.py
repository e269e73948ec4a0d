"""From an Airflow connection to an API server, through the Kubernetes provider's hook."""

import asyncio
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowNotFoundException

from nightrig.errors import SetupError
from nightrig.kube.api import kubeconfig
from nightrig.kube.api.endpoint import Connect, Endpoint
from nightrig.reports import known_failures_file
from nightrig.reports.record import KnownFailure

_SOURCES = ("kube_config_path", "kube_config", "in_cluster")


def connector(conn_id: str) -> Connect:
    try:
        extras = BaseHook.get_connection(conn_id).extra_dejson
    except AirflowNotFoundException:
        raise SetupError(
            f"Airflow has no connection {conn_id!r}. Add one of type Kubernetes, or change kubernetes_conn_id."
        ) from None
    return functools.partial(_endpoint, conn_id, extras)


def known_failures(conn_id: str) -> list[KnownFailure]:
    """Return the known failures that come with a connection's cluster. Only the sandbox has any."""
    try:
        file = BaseHook.get_connection(conn_id).extra_dejson.get(known_failures_file.CONNECTION_EXTRA)
    except AirflowNotFoundException:  # Preflight has said so.
        return []
    return known_failures_file.read_file(Path(file)) if file and Path(file).exists() else []


async def async_connector(conn_id: str) -> Connect:
    """Like `connector`, but without blocking the triggerer's event loop."""
    connection = await BaseHook.aget_connection(conn_id)
    # extra_dejson masks secrets with a blocking call, and Airflow before 3.3.2 has no aextra_dejson.
    extras = await asyncio.to_thread(lambda: connection.extra_dejson)
    return functools.partial(_endpoint, conn_id, extras)


def _endpoint(conn_id: str, extras: Mapping[str, Any]) -> Endpoint:
    from kubernetes.config import load_incluster_config

    from nightrig.compat import kubernetes_hook

    given = {key.removeprefix("extra__kubernetes__"): value for key, value in extras.items() if value}
    if sum(source in given for source in _SOURCES) != 1:  # With none, the hook would take kubectl's current context.
        raise SetupError(f"The connection {conn_id!r} must have exactly one of {', '.join(_SOURCES)}. Edit it.")
    source, context = given.get("kube_config_path", f"The connection {conn_id!r}"), None
    if "kube_config_path" in given:
        context = kubeconfig.read_context(Path(source).expanduser(), given.get("cluster_context", ""))
        given |= {"kube_config_path": context.files, "cluster_context": context.name}
    elif "kube_config" in given:
        context = kubeconfig.parse_context(given["kube_config"], given.get("cluster_context", ""), source)

    def load() -> Any:
        # Without a configuration of its own, the hook uses the process's default, which other clusters' waits share.
        configuration = kubeconfig.new_configuration()
        if "in_cluster" in given:  # In this case the hook fills only that default.
            load_incluster_config(configuration)
        return kubernetes_hook.load_configuration(conn_id, given, configuration)

    return kubeconfig.load_endpoint(source, load, context)
