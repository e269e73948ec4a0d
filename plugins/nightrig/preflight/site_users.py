"""On OpenShift, the permission that a pod needs in order to run as its image's own user."""

from nightrig.kube import objects, openshift
from nightrig.kube.objects import Object
from nightrig.profiles import tailoring
from nightrig.runtime.run import Run

SKIP_ANNOTATION = "nightrig.io/skip-without-scc"


def missing_scc(run: Run, manifest: Object) -> str:
    """What to grant before OpenShift admits the manifest's pods. Empty if nothing is, or if we may not ask."""
    pods = tailoring.pods_of(run.owner.tailor(manifest))
    wanted = {(pod.get("serviceAccountName") or "default", user) for pod in pods for user in tailoring.own_users(pod)}
    if not (wanted and run.is_on_openshift):
        return ""
    for account, user in sorted(wanted):
        if openshift.may_choose_user(run.cluster, run.namespace, account, user) is False:
            command = openshift.grant_command(run.named_namespace or "NAMESPACE", account, user)
            where = "" if run.named_namespace else "name a namespace in the profile, and "
            return (
                f"{objects.title(manifest)} must run as user {user}, which OpenShift allows only with a "
                f"SecurityContextConstraints for it. To enable it, {where}run: {command}"
            )
    return ""


def is_skipped_without_scc(manifest: Object) -> bool:
    return bool(objects.dig(manifest, "metadata", "annotations", SKIP_ANNOTATION) == "true")
