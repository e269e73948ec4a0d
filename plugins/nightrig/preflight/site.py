"""Check the site: objects that the profile names, names already in use, and OpenShift's limits on pod users."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from nightrig import platforms
from nightrig.kube import objects, openshift
from nightrig.kube.api.errors import ignore_status
from nightrig.kube.api.kinds import SECRET, Kind, Target
from nightrig.kube.manifests import Manifest
from nightrig.kube.objects import Object
from nightrig.kube.ownership import RUN_ANNOTATION
from nightrig.profiles import tailoring
from nightrig.runtime.run import Run

_SKIP_ANNOTATION = "nightrig.io/skip-without-scc"
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
_PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
_RECOVERY_SECONDS = 10  # An APIService is unavailable for a moment when its pod or the API server restarts.


class ProfileReference(NamedTuple):
    """An object that a profile names, and the key that names it."""

    target: Target
    setting: str

    @property
    def message(self) -> str:
        where = f" in namespace {self.target.namespace}" if self.target.namespace else ""
        return f"There is no {self.target}{where}. Create it, or change the profile's {self.setting}."

    def is_missing(self, run: Run) -> bool:
        """Return whether the object is known to be absent. One that we may not read counts as present."""
        with ignore_status(403):
            return run.cluster.get(self.target.kind, self.target.namespace, self.target.name) is None
        return False


def required_objects(run: Run) -> Iterator[ProfileReference]:
    """Yield the objects that the profile names and without which no pod starts."""
    if not run.scenario.creates:
        return
    site = run.site
    named = [
        (SERVICE_ACCOUNT, site.service_account, "service_account"),
        (_PRIORITY_CLASS, site.priority_class, "priority_class"),
        (SECRET, site.package_index and site.package_index.secret, "package_index.secret"),
    ]
    for label, kind_name in (each for spec in platforms.specs() for each in spec.label_references.items()):
        if served := run.cluster.kinds.served(kind_name):
            named.append((served, site.labels.get(label), f"label {label}"))
    for kind, name, setting in named:
        if isinstance(name, str):
            yield ProfileReference(Target(kind, run.namespace if kind.namespaced else "", name), setting)


def pull_secrets(run: Run) -> list[ProfileReference]:
    """Return the pull secrets. A missing one is only a warning."""
    return [ProfileReference(Target(SECRET, run.namespace, name), "pull_secrets") for name in run.site.pull_secrets]


def undeletable_namespaces(run: Run, submitted: Sequence[Manifest]) -> Iterator[str]:
    """Refuse to create a namespace that an unavailable APIService would keep from being deleted."""
    submits_one = any(objects.group_kind(each.body) == "Namespace" for each in submitted)
    if not (run.has_own_namespace or submits_one):
        return
    kinds, give_up = run.cluster.kinds, time.monotonic() + _RECOVERY_SECONDS
    while kinds.unavailable_api_services() and time.monotonic() < give_up:
        time.sleep(1)  # Discovery cannot be watched.
        kinds.refresh()
    if unavailable := kinds.unavailable_api_services():
        other_way = "" if submits_one else " Or name an existing namespace in the `namespace` param or the profile."
        yield f"The run would create a namespace. {explain_unavailable(unavailable)}{other_way}"


def explain_unavailable(api_services: Sequence[str]) -> str:
    return (
        f"No namespace can be deleted while the APIService {', '.join(api_services)} is unavailable. "
        f"Repair or delete it; see: kubectl describe apiservice {' '.join(api_services)}."
    )


def names_in_use(run: Run, submitted: Iterable[Manifest]) -> Iterator[str]:
    """Yield a message for each name that is taken in a named namespace, as by a kept or killed run."""
    if not run.named_namespace:
        return
    wanted = {(run.cluster.kinds.of(each.body), objects.name(each.body)): None for each in submitted}
    for kind, name in wanted:
        existing = run.cluster.get(kind, run.namespace, name) if kind.namespaced and name else None
        if existing and not run.owner.marked(existing):
            earlier = objects.get_in(existing, "metadata", "annotations", RUN_ANNOTATION)
            removal = f"kubectl --namespace {run.namespace} delete {kind.group_kind.lower()}/{name}"
            fix = (
                f"It belongs to the run {earlier}. Once that is over: {removal}"
                if earlier
                else "Use another namespace."
            )
            yield f"{objects.title(existing)} already exists in namespace {run.namespace}, and is left alone. {fix}"


def missing_scc(run: Run, manifest: Object) -> str:
    """Return what to grant before OpenShift admits the manifest's pods, or an empty string if nothing is known."""
    pods = tailoring.pods_of(run.owner.apply_profile(manifest))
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
    return bool(objects.get_in(manifest, "metadata", "annotations", _SKIP_ANNOTATION) == "true")
