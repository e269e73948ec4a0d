"""What an Experiment leaves: its volume while it lasts, and nothing once it is deleted."""

from collections.abc import Callable, Iterator
from typing import Any

from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.api.errors import ApiError
from nightrig.kube.objects import Object
from nightrig.platforms.katib import judging

Get = Callable[..., Any]

_LABEL = "katib.kubeflow.org/experiment"


def is_the_same(claim: Object, earlier: Object) -> str:
    """On resuming, Katib replaces a lost claim with an empty one and says nothing."""
    if objects.uid(claim) != objects.uid(earlier):
        raise CheckFailed(f"{objects.title(claim)} was replaced by a new claim, so the Suggestion's state was lost.")
    return judging.stays(claim)


def left_nothing(experiment: Object, get: Get) -> str:
    """Deleting follows ownerReferences. This looks by name and label, for what Katib made and did not own."""
    keepers = {objects.title(keeper) for each in _made_for(experiment, get) for keeper in _keepers(each, get)}
    if keepers:
        raise CheckFailed(
            f"{objects.title(experiment)} is gone, but left {', '.join(sorted(keepers))} behind.",
            expected="an ownerReference that leads to the Experiment, on all that Katib made for it",
            last_seen="no ownerReference, so nothing will ever remove it",
        )
    return f"Nothing with the name or the label of {objects.title(experiment)} is left."


def _made_for(experiment: Object, get: Get) -> list[Object]:
    service = judging.service_name(experiment)
    named = [f"{kind}/{service}" for kind in ("Deployment.apps", "Service", "PersistentVolumeClaim")]
    selector = f"{_LABEL}={objects.name(experiment)}"
    labelled = [each for kind in ("Trial.kubeflow.org", "pods") for each in get(kind, selector=selector)]
    return [*filter(None, map(get, [judging.suggestion(experiment), *named])), *labelled]


def _keepers(obj: Object, get: Get, depth: int = 5) -> Iterator[Object]:
    """The objects without an owner, itself included, for whose sake the garbage collector keeps it."""
    if objects.is_terminating(obj):
        return
    if not objects.owners(obj):
        yield obj
    for reference in objects.owners(obj) if depth else []:
        try:
            owner = get(f"{objects.group_kind(reference)}/{reference['name']}")
        except ApiError as error:
            if error.status != 403:  # The user need not be able to read ReplicaSets, or the trials' own kind.
                raise
            continue
        if owner and objects.uid(owner) == reference["uid"]:
            yield from _keepers(owner, get, depth - 1)
