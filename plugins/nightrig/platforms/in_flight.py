"""The work that runs while a platform's operator is upgraded. A platform declares it in `upgrade.py`, as `WORK`."""

import importlib
import importlib.util
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from nightrig import paths, platforms
from nightrig.kube import manifests, objects
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import described_as

Served = Callable[[str], str | None]

AT_THE_GATE = "waiting at the gate"
# A command that is put after these words prints `AT_THE_GATE`, and starts only once the gate is open.
GATE = ("sh", "/gate/wait.sh")
OPEN_THE_GATE = {"data": {"open": ""}}  # A patch for its ConfigMap.


@described_as("it has succeeded")
def _has_succeeded(job: Object) -> bool:
    return objects.has_succeeded(job)


@described_as("it has failed")
def has_failed(job: Object) -> bool:
    return objects.is_true(job, "Failed") or objects.get_in(job, "status", "phase") == "Failed"


@dataclass(frozen=True, kw_only=True)
class WorkInFlight:
    """Real work that waits at the gate, halfway through. Its pods must stay after it has finished."""

    description: str
    # Takes a name that is unique in the cluster, and a function that gives a kind's apiVersion. Returns the objects in
    # the order in which to create them. Those that have a namespace are put into a new one of that name.
    manifests: Callable[[str, Served], list[Object]]
    job_kind: str  # Every object of this kind must succeed.
    has_succeeded: Callable[[Object], bool] = _has_succeeded
    # By kind, a merge patch of the spec that the new version must accept. It must not start or stop a pod.
    changes: Mapping[str, Object] = field(default_factory=dict)


def declared() -> dict[str, tuple[platforms.PlatformSpec, WorkInFlight]]:
    """Return, by add-on, the platforms that have both a scenario and work in flight."""
    found = {}
    for each in pkgutil.iter_modules(platforms.__path__):
        package = f"{platforms.__name__}.{each.name}"
        if each.ispkg and importlib.util.find_spec(f"{package}.upgrade"):
            spec = importlib.import_module(f"{package}.spec").SPEC
            if spec.addon and spec.scenario:
                found[spec.addon] = (spec, importlib.import_module(f"{package}.upgrade").WORK)
    return found


def bundled(file: str) -> list[Object]:
    """Return the objects in a file of include/manifests/upgrade."""
    return [each.body for each in manifests.load(paths.include() / f"manifests/upgrade/{file}.yaml")]


def mount_gate(pod_spec: Object) -> None:
    """Give every container of a pod the gate."""
    pod_spec.setdefault("volumes", []).append({"name": "gate", "configMap": {"name": "gate"}})
    for container in pod_spec["containers"]:
        container.setdefault("volumeMounts", []).append({"name": "gate", "mountPath": "/gate"})


def gated_job(name: str) -> Object:
    """Return a small Job that waits at the gate."""
    (job,) = bundled("job")
    job["metadata"]["name"] = name
    mount_gate(job["spec"]["template"]["spec"])
    return job
