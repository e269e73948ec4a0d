"""Ask the cluster which permissions a run lacks, before it starts."""

from collections.abc import Iterable
from typing import NamedTuple

from nightrig.errors import SetupError
from nightrig.kube.api.client import map_concurrently
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.kinds import Kind


class Permission(NamedTuple):
    kind: Kind
    subresource: str
    namespace: str
    verb: str


class NotPermitted(SetupError):
    """An optional permission is missing. The check that needs it is not applicable."""


def missing(cluster: Cluster, wanted: Iterable[Permission]) -> list[str]:
    """Return the RBAC rules to add, one line of YAML each."""
    verbs: dict[tuple[str, str], list[str]] = {}
    distinct = list(dict.fromkeys(wanted))
    answers = map_concurrently(lambda each: _allowed(cluster, each), distinct)
    for each, is_allowed in zip(distinct, answers, strict=True):
        if not is_allowed:
            resource = f"{each.kind.plural}/{each.subresource}".rstrip("/")
            verbs.setdefault((each.kind.group, resource), []).append(each.verb)
    return [rule(group, resource, lacking) for (group, resource), lacking in verbs.items()]


def rule(group: str, resource: str, verbs: Iterable[str]) -> str:
    return f'{{apiGroups: ["{group}"], resources: [{resource}], verbs: [{", ".join(dict.fromkeys(verbs))}]}}'


def how_to_grant(rules: Iterable[str], role: str = "ClusterRole") -> str:
    return f"To enable it, grant in a {role}: {', '.join(rules)}"


def _allowed(cluster: Cluster, permission: Permission) -> bool:
    reads_a_namespace = (permission.kind.name, permission.verb) == ("Namespace", "get")  # A Role in it may allow that.
    attributes = {
        "group": permission.kind.group,
        "resource": permission.kind.plural,
        "subresource": permission.subresource,
        "namespace": permission.namespace if permission.kind.namespaced or reads_a_namespace else "",
        "verb": permission.verb,
    }
    review = cluster.client.json(
        "POST",
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        body={"spec": {"resourceAttributes": attributes}},
    )
    return bool(review["status"]["allowed"])
