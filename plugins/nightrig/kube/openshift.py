"""What differs on OpenShift, which chooses the user of each pod."""

from nightrig.kube.cluster import Cluster
from nightrig.kube.objects import Object

KINDS = ("SecurityContextConstraints.security.openshift.io", "Project.project.openshift.io")
"""A cluster that serves one of these is OpenShift."""

_IDS = ("runAsUser", "runAsGroup", "fsGroup")


def is_openshift(cluster: Cluster) -> bool:
    return any(map(cluster.kinds.served, KINDS))


def with_user(pod_spec: Object, user: int | None) -> Object:
    """Return the pod spec with `user` as its user and as any group that it sets. None leaves them to the cluster.

    A container's own `runAsUser` stays, since that is how a manifest says that its image needs that user.
    """
    given = pod_spec.get("securityContext") or {}
    if not isinstance(given, dict):  # The API server will say what is wrong with it.
        return pod_spec
    context = {key: value for key, value in given.items() if key not in _IDS}
    if user is not None:
        context |= {key: user for key in _IDS if key == "runAsUser" or key in given}
    return {**pod_spec, "securityContext": context} if given or context else pod_spec
