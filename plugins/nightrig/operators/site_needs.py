"""What a run needs of a site: the objects that its profile names, and room for its own."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nightrig.kube import objects
from nightrig.kube.failures import ApiError
from nightrig.kube.kinds import SECRET, Kind
from nightrig.kube.manifests import Manifest
from nightrig.kube.ownership import RUN_ANNOTATION
from nightrig.kube.targets import Target
from nightrig.operators.run import Run
from nightrig.profiles.model import QUEUE_LABEL

SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
_PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)


class Need(NamedTuple):
    target: Target
    setting: str

    @property
    def complaint(self) -> str:
        where = f" in namespace {self.target.namespace}" if self.target.namespace else ""
        return f"There is no {self.target}{where}. Create it, or change the profile's {self.setting}."

    def is_unmet(self, run: Run) -> bool:
        """A user who may not look goes on without knowing."""
        try:
            return run.cluster.get(self.target.kind, self.target.namespace, self.target.name) is None
        except ApiError as error:
            if error.status != 403:
                raise
            return False


def of_pods(run: Run) -> Iterator[Need]:
    """Without these no pod starts."""
    site = run.site
    named = [
        (SERVICE_ACCOUNT, site.service_account, "service_account"),
        (_PRIORITY_CLASS, site.priority_class, "priority_class"),
        (SECRET, site.package_index and site.package_index.secret, "package_index.secret"),
    ]
    if queue := run.cluster.kinds.served("LocalQueue.kueue.x-k8s.io"):
        named.append((queue, site.labels.get(QUEUE_LABEL), f"label {QUEUE_LABEL}"))
    for kind, name, setting in named if run.outline.creates else []:
        if isinstance(name, str):
            yield Need(Target(kind, run.namespace if kind.namespaced else "", name), setting)


def of_pulls(run: Run) -> list[Need]:
    """Kubernetes tries without these."""
    return [Need(Target(SECRET, run.namespace, name), "pull_secrets") for name in run.site.pull_secrets]


def names_in_use(run: Run, submitted: Iterable[Manifest]) -> Iterator[str]:
    """In a namespace that the user named, where a kept or killed run may have left namesakes."""
    wanted = {(run.cluster.kinds.of(each.body), objects.name(each.body)): None for each in submitted}
    for kind, name in wanted if run.named_namespace else ():
        there = run.cluster.get(kind, run.namespace, name) if kind.namespaced and name else None
        if there and not run.owner.marked(there):
            earlier = objects.dig(there, "metadata", "annotations", RUN_ANNOTATION)
            removal = f"kubectl --namespace {run.namespace} delete {kind.group_kind.lower()}/{name}"
            cure = f"It is of the run {earlier}. Once that is over: {removal}" if earlier else "Use another namespace."
            yield f"{objects.title(there)} already exists in namespace {run.namespace}, and is left alone. {cure}"
