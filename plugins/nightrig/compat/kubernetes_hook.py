"""The Kubernetes provider's hook, used with extras that were fetched and corrected beforehand."""

from typing import Any

from airflow.providers.cncf.kubernetes.hooks.kubernetes import KubernetesHook


def load_configuration(conn_id: str, extras: dict[str, Any], configuration: Any) -> Any:
    """Return the client configuration that the hook makes of `extras`, without a request to Airflow."""
    hook = KubernetesHook(conn_id=conn_id, client_configuration=configuration)
    hook.conn_extras = extras  # A cached property, which would fetch the connection.
    return hook.get_conn().configuration
