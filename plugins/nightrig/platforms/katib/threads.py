"""Keep a trial's threads within its CPU limit."""

from nightrig.kube import objects
from nightrig.kube.objects import Object

_VARIABLE = "OMP_NUM_THREADS"


def limit(job: Object, container_name: str) -> None:
    """Set OMP_NUM_THREADS to the container's CPU limit, rounded up, unless the container may set it itself.

    Otherwise torch starts a thread for each core of the node, and on a large one they spend the limit spinning.
    """
    containers = objects.get_in(job, "spec", "template", "spec", "containers")
    for container in containers if isinstance(containers, list) else []:
        if objects.get_in(container, "name") != container_name or not objects.get_in(
            container, "resources", "limits", "cpu"
        ):
            continue
        env = container.get("env") or []
        if container.get("envFrom") or not isinstance(env, list):
            continue
        if all(objects.get_in(each, "name") != _VARIABLE for each in env):
            container["env"] = [
                *env,
                {"name": _VARIABLE, "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
            ]
