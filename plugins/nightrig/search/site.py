"""The namespace of a cluster in which a search runs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.kube import diagnosis, evidence, manifests, objects, openshift
from nightrig.kube.api import access, kubeconfig
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import DEPLOYMENT, POD, SECRET, Kind, Target
from nightrig.kube.objects import Object
from nightrig.kube.ownership import Owner
from nightrig.kube.writes import applying

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
JOB = Kind("batch/v1", "Job", "jobs")
NODE = Kind("v1", "Node", "nodes", namespaced=False)
SERVICE = Kind("v1", "Service", "services")
KINDS = {kind.name: kind for kind in (CLAIM, CONFIG_MAP, DEPLOYMENT, JOB, SECRET, SERVICE)}
"""What a search may create."""


@dataclass(frozen=True)
class Site:
    """With an `owner`, what is created is that DAG run's, and goes when the run cleans up."""

    cluster: Cluster
    namespace: str
    owner: Owner | None = None

    def create(self, body: Object, *, dry_run: bool = False) -> None:
        """One that exists stays as it is: it is the shared store's, or ours from a request whose reply was lost."""
        query = {"fieldManager": "nightrig", "fieldValidation": "Strict", "dryRun": "All" if dry_run else ""}
        kind = KINDS[body["kind"]]
        try:
            self.cluster.client.request("POST", kind.path(self.namespace), query=query, body=self.prepared(body))
        except ApiError as error:
            if error.status == 409 or applying.find_existing(
                self.cluster, kind, self.namespace, objects.name(body), error
            ):
                return
            if error.status == 404:
                raise SetupError(f"There is no namespace {self.namespace}. Create it, or name another.") from None
            if error.status in (400, 422):
                raise SetupError(
                    f"The cluster refuses the search's {body['kind']}: {error}. Correct the option that this names. "
                    "A search needs Kubernetes 1.29 or later."
                ) from None
            raise

    def prepared(self, body: Object) -> Object:
        """Return a manifest as `create` sends it. A DAG run's profile chooses the pods' user; otherwise we do."""
        if self.owner:
            return self.owner.mark(body)
        template = objects.get_in(body, "spec", "template")
        if not (template and openshift.is_openshift(self.cluster)):
            return body
        template = {**template, "spec": openshift.with_user(template["spec"], None)}
        return {**body, "spec": {**body["spec"], "template": template}}

    def get(self, kind: Kind, name: str) -> Object | None:
        return self.cluster.get(kind, self.namespace, name)

    def pods(self, labels: str) -> list[Object]:
        return list(self.cluster.iter_objects(Target(POD, self.namespace, labels=labels)))

    def insist_on(self, kind: Kind, name: str) -> None:
        """Pods would wait for it for ever. A user who may not look goes on without knowing."""
        try:
            if self.get(kind, name) is None:
                raise SetupError(f"There is no {kind.name} {name} in namespace {self.namespace}. Create it first.")
        except ApiError as error:
            if error.status != 403:
                raise

    def causes(self, suspects: Sequence[Object]) -> list[str]:
        return diagnosis.likely_causes(evidence.gather(self.cluster, self.namespace, suspects), self.namespace)

    def schedulable_nodes(self, selector: Mapping[str, str]) -> int:
        pod: Object = {"metadata": {}, "spec": {"containers": [], "nodeSelector": dict(selector)}}
        placed = (self.owner.apply_profile(pod) if self.owner else pod)["spec"]
        labels = ",".join(map("=".join, placed["nodeSelector"].items()))
        try:
            nodes = self.cluster.iter_objects(Target(NODE, labels=labels))
            count = sum(is_schedulable(each, placed.get("tolerations", ())) for each in nodes)
        except ApiError as error:
            if error.status == 403:
                cure = access.how_to_grant([access.rule("", "nodes", ["list"])])
                raise access.NotPermitted(
                    f"You may not list the cluster's nodes, so they cannot be counted. Give workers=. {cure}"
                ) from None
            raise
        if not count:
            raise SetupError(
                f"The cluster has no schedulable node{labels and f' with the labels {labels}'}. "
                "Correct node_selector or, if an autoscaler will add nodes, give workers=."
            )
        return count


def is_schedulable(node: Object, tolerations: Sequence[Object] = ()) -> bool:
    taints = [each for each in objects.get_in(node, "spec", "taints") or [] if each["effect"] != "PreferNoSchedule"]
    repels = not all(any(_tolerates(each, taint) for each in tolerations) for taint in taints)
    ready = (objects.condition(node, "Ready") or {}).get("status") == "True"
    return ready and not repels and not objects.get_in(node, "spec", "unschedulable")


def _tolerates(toleration: Object, taint: Object) -> bool:
    fits = all(toleration.get(field) in (None, taint[field]) for field in ("key", "effect"))
    return fits and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))


def cluster_of(file: str | os.PathLike[str] | None, context: str) -> Cluster:
    if file is None and not os.environ.get("KUBERNETES_SERVICE_HOST"):
        raise SetupError(
            "No cluster was named, and kubectl's current context is never assumed. "
            "Give kubeconfig=, such as '~/.kube/config'."
        )
    return kubeconfig.open_cluster(None if file is None else Path(file).expanduser(), context)


def bundled(name: str) -> list[Object]:
    return [each.body for each in manifests.load(paths.include() / "manifests/parallel_search" / name)]


def programs(*patterns: str) -> dict[str, str]:
    """Source files of the `pod` package, for a ConfigMap."""
    folder = Path(__file__).with_name("pod")
    return {file.name: file.read_text() for pattern in patterns for file in sorted(folder.glob(pattern))}
