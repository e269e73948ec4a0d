"""The objects that a profile names, and that somebody else must have made."""

from collections.abc import Iterator
from typing import NamedTuple

from nightrig.kube.failures import ApiError
from nightrig.kube.kinds import SECRET, Kind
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
