"""Find the mutating admission policies and webhooks that are set up to rewrite an object's status."""

import contextlib
from collections.abc import Iterator, Sequence

from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import Kind, Target
from nightrig.kube.objects import Object

_GROUP = "admissionregistration.k8s.io"
_MUTATORS = {"MutatingAdmissionPolicy": "mutating admission policy", "MutatingWebhookConfiguration": "mutating webhook"}
_MAX_NAMED = 3


def find_status_mutators(cluster: Cluster, seen: Sequence[Object], failure: str) -> list[str]:
    """Return a cause if the failure names an object whose status admission may rewrite, and we may see that."""
    subject = next((each for each in seen if objects.title(each) in failure and each.get("status")), None)
    if subject is None:
        return []
    mutators: list[Object] = []
    for kind in filter(None, (cluster.kinds.served(f"{name}.{_GROUP}") for name in _MUTATORS)):
        with contextlib.suppress(ApiError):
            mutators += cluster.iter_objects(Target(kind))
    return status_mutators(subject, cluster.kinds.of(subject), mutators)


def status_mutators(subject: Object, kind: Kind, mutators: Sequence[Object]) -> list[str]:
    """Return a cause that names the mutators with a rule for this kind's status. A rule for every kind is no lead."""
    resource = f"{kind.plural}/status"
    named = [
        f"the {_MUTATORS[each['kind']]} {objects.name(each)}"
        for each in mutators
        if any(
            resource in rule.get("resources", []) and {kind.group, "*"} & set(rule.get("apiGroups", []))
            for rule in _rules(each)
        )
    ]
    if not named:
        return []
    return [
        f"Admission may have changed the status of {objects.title(subject)}: "
        f"there is a rule for {resource} in {' and in '.join(named[:_MAX_NAMED])}."
    ]


def _rules(mutator: Object) -> Iterator[Object]:
    yield from objects.get_in(mutator, "spec", "matchConstraints", "resourceRules") or []
    for webhook in mutator.get("webhooks") or []:
        yield from webhook.get("rules") or []
