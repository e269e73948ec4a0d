"""Ask the cluster what we may do, before doing any of it."""

from collections.abc import Iterable
from typing import NamedTuple

from nightrig.kube.cluster import Cluster
from nightrig.kube.kinds import Kind


class Permission(NamedTuple):
    kind: Kind
    subresource: str
    namespace: str
    verb: str


def missing(cluster: Cluster, wanted: Iterable[Permission]) -> list[str]:
    """The RBAC rules to add, one line of YAML each."""
    verbs: dict[tuple[str, str], list[str]] = {}
    for each in dict.fromkeys(wanted):
        if not _allowed(cluster, each):
            resource = f"{each.kind.plural}/{each.subresource}".rstrip("/")
            verbs.setdefault((each.kind.group, resource), []).append(each.verb)
    return [
        f'{{apiGroups: ["{group}"], resources: [{resource}], verbs: [{", ".join(dict.fromkeys(lacking))}]}}'
        for (group, resource), lacking in verbs.items()
    ]


def _allowed(cluster: Cluster, permission: Permission) -> bool:
    attributes = {
        "group": permission.kind.group,
        "resource": permission.kind.plural,
        "subresource": permission.subresource,
        "namespace": permission.namespace if permission.kind.namespaced else "",
        "verb": permission.verb,
    }
    review = cluster.client.json(
        "POST",
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        body={"spec": {"resourceAttributes": attributes}},
    )
    return bool(review["status"]["allowed"])
