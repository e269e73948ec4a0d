"""Read which algorithms a cluster's Katib offers, from the ConfigMap katib-config."""

from collections.abc import Callable
from typing import Any, NamedTuple

from nightrig import yamlfile
from nightrig.kube import objects
from nightrig.kube.api.errors import ignore_status
from nightrig.platforms.katib.spec import SPEC


class Algorithms(NamedTuple):
    search: list[str]
    early_stopping: dict[str, str]  # The image of each.


def read_algorithms(get: Callable[..., Any]) -> Algorithms | None:
    """Return the cluster's algorithms, or None if the user may not read them or they are not in the usual place."""
    namespace, config = "kubeflow", None
    with ignore_status(403):
        controllers = get("deployments.apps", selector=SPEC.controllers["katib-controller"], namespace="")
        namespace = next(map(objects.namespace, controllers or []), namespace)
    with ignore_status(403):
        config = get("configmap/katib-config", namespace=namespace)
    documents = yamlfile.parse(objects.get_in(config, "data", "katib-config.yaml") or "", "ConfigMap katib-config")

    def images(section: str) -> dict[str, str]:
        entries = objects.get_in(documents[0].value, "runtime", section) if documents else None
        return {each["algorithmName"]: each.get("image") or "" for each in entries or []}

    return Algorithms(list(search), images("earlyStoppings")) if (search := images("suggestions")) else None
