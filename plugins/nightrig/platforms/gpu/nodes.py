"""Tell from a Node whether it offers GPUs, how many are free, and whether a probe may go there."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from nightrig.errors import CheckFailed, NightrigError, NotApplicable
from nightrig.kube import objects
from nightrig.kube.objects import Object

_HEALTH_TAINTS = "node.kubernetes.io/"  # The control plane sets these, from the node's conditions.


def capacity(node: Object, resource: str) -> int:
    return _number(objects.get_in(node, "status", "capacity", resource))


def allocatable(node: Object, resource: str) -> int:
    """Return how many of the resource pods may have. A device plugin leaves out those that it finds unhealthy."""
    return _number(objects.get_in(node, "status", "allocatable", resource))


def offers(node: Object, resource: str) -> bool:
    return bool(capacity(node, resource) or allocatable(node, resource))


def has_withdrawn(node: Object, resource: str) -> bool:
    """Whether the node once offered the resource, and now has nothing of that vendor's, such as a MIG device."""
    listed, vendor = objects.get_in(node, "status", "capacity") or {}, resource.partition("/")[0]
    return resource in listed and not any(offers(node, each) for each in listed if each.startswith(f"{vendor}/"))


def in_use(pods: Iterable[Object], resource: str) -> int:
    """Return how many of the resource these pods hold, as the scheduler counts."""

    def of(container: Object) -> int:
        return _number(objects.get_in(container, "resources", "limits", resource))

    total = 0
    for pod in pods:
        if objects.get_in(pod, "status", "phase") not in ("Succeeded", "Failed"):
            inits = pod["spec"].get("initContainers") or []
            lasting = [*pod["spec"]["containers"], *(each for each in inits if each.get("restartPolicy") == "Always")]
            total += max([sum(map(of, lasting)), *map(of, inits)])
    return total


def obstacle(node: Object | None, tolerations: Sequence[Object], resource: str = "") -> NightrigError | None:
    """Return why no probe goes to the node: `NotApplicable` if it is not ours to use, `CheckFailed` if it is broken."""
    if node is None:
        return NotApplicable("The node has left the cluster.")
    if objects.get_in(node, "spec", "unschedulable"):
        return NotApplicable("The node is cordoned.")
    if not objects.is_true(node, "Ready"):
        ready = objects.condition(node, "Ready")
        seen = f"Ready={ready.get('status')} ({ready.get('reason')}): {ready.get('message', '')}" if ready else ""
        cause = seen.rstrip(": ") or "No kubelet has ever reported its status."
        return CheckFailed("The node is not Ready.", expected="the condition Ready", causes=[cause])
    taints = [each for each in objects.get_in(node, "spec", "taints") or [] if _repels(each, tolerations)]
    if unhealthy := [each for each in taints if each["key"].startswith(_HEALTH_TAINTS)]:
        return CheckFailed(f"The node takes no pods: it has the taint {_taint(unhealthy[0])}.")
    if taints:
        return NotApplicable(f"The node is reserved by the taint {_taint(taints[0])}, which probes do not tolerate.")
    if lacking := [each for each in ("cpu", "memory", "pods") if not allocatable(node, each)]:
        return CheckFailed(f"The node can hold no pod: it reports no allocatable {', '.join(lacking)}.")
    if resource and not allocatable(node, resource):
        return CheckFailed(
            f"None of the node's {capacity(node, resource)} {resource} is allocatable.",
            causes=["Its device plugin has stopped, or finds every GPU unhealthy."],
        )
    return None


def _repels(taint: Object, tolerations: Sequence[Object]) -> bool:
    return taint["effect"] != "PreferNoSchedule" and not any(
        each.get("effect") in (None, "", taint["effect"])
        and each.get("key") in (None, "", taint["key"])
        and (each.get("operator") == "Exists" or (each.get("value") or "") == (taint.get("value") or ""))
        for each in tolerations
    )


def _taint(taint: Object) -> str:
    return f"{taint['key']}={taint.get('value') or ''}".rstrip("=") + f":{taint['effect']}"


def _number(quantity: Any) -> int:
    """Return a quantity, rounded up."""
    from kubernetes.utils import parse_quantity  # Too slow to import while a DAG is parsed.

    number: int = math.ceil(parse_quantity(quantity or 0))
    return number
