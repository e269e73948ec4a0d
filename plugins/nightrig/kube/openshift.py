"""What differs on OpenShift, which chooses the user of each pod."""

from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ignore_status
from nightrig.kube.api.kinds import Kind
from nightrig.kube.objects import Object

KINDS = ("SecurityContextConstraints.security.openshift.io", "Project.project.openshift.io")
"""A cluster that serves one of these is OpenShift."""

_IDS = ("runAsUser", "runAsGroup", "fsGroup")
_LOCAL_REVIEW = Kind("authorization.k8s.io/v1", "LocalSubjectAccessReview", "localsubjectaccessreviews")
_SCCS_FOR_ROOT = ("anyuid", "privileged")
_SCCS_FOR_OTHERS = ("nonroot-v2", "nonroot")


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


def may_choose_user(cluster: Cluster, namespace: str, account: str, user: int) -> bool | None:
    """Whether a service account may use a stock SecurityContextConstraints that admits this user.

    None if we may not ask. A site's own SCCs are not considered.
    """
    subject = {
        "user": f"system:serviceaccount:{namespace}:{account}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"],
    }

    def may_use(scc: str) -> bool:
        what = {"group": "security.openshift.io", "resource": "securitycontextconstraints", "verb": "use", "name": scc}
        review = {"spec": {**subject, "resourceAttributes": {**what, "namespace": namespace}}}
        return bool(cluster.client.json("POST", _LOCAL_REVIEW.path(namespace), body=review)["status"]["allowed"])

    with ignore_status(403, 404):
        return any(map(may_use, _SCCS_FOR_OTHERS + _SCCS_FOR_ROOT if user else _SCCS_FOR_ROOT))
    return None


def grant_command(namespace: str, account: str, user: int) -> str:
    """Return the command that lets pods run as this user."""
    scc = (_SCCS_FOR_OTHERS if user else _SCCS_FOR_ROOT)[0]
    return f"oc adm policy add-scc-to-user {scc} --serviceaccount {account} --namespace {namespace}"
