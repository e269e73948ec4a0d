"""The namespace in which a search runs: its objects, its pods' image pulls, and the cluster's nodes."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import tenacity

from nightrig import paths, platforms
from nightrig.errors import CheckFailed, SetupError
from nightrig.kube import diagnosis, evidence, manifests, objects, openshift
from nightrig.kube.api import access, kubeconfig
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError, ignore_status
from nightrig.kube.api.kinds import DEPLOYMENT, EVENT, POD, SECRET, Kind, Target
from nightrig.kube.objects import Object
from nightrig.kube.ownership import Owner
from nightrig.kube.waits import pulls
from nightrig.kube.writes import applying

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
JOB = Kind("batch/v1", "Job", "jobs")
NODE = Kind("v1", "Node", "nodes", namespaced=False)
SERVICE = Kind("v1", "Service", "services")
KINDS = (CLAIM, CONFIG_MAP, DEPLOYMENT, JOB, SECRET, SERVICE)  # What a search may create.

PULL_SECONDS = 20 * 60
_PULL_FAILURES = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Namespace:
    """With an `owner`, the objects that are created belong to that DAG run, whose cleanup removes them."""

    cluster: Cluster
    name: str
    owner: Owner | None = None

    def create(self, body: Object, *, dry_run: bool = False) -> None:
        """Create an object unless it exists, as the shared store's may, or ours after a lost reply."""
        query = {"fieldManager": "nightrig", "fieldValidation": "Strict", "dryRun": "All" if dry_run else ""}
        kind = next(each for each in KINDS if each.name == body["kind"])
        try:
            self.cluster.client.request("POST", kind.path(self.name), query=query, body=self.prepared(body))
        except ApiError as error:
            if error.status == 409 or applying.find_existing(self.cluster, kind, self.name, objects.name(body), error):
                return
            if error.status == 404:
                raise SetupError(f"There is no namespace {self.name}. Create it, or name another.") from None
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
        return self.cluster.get(kind, self.name, name)

    def pods(self, labels: str) -> list[Object]:
        return list(self.cluster.iter_objects(Target(POD, self.name, labels=labels)))

    def require(self, kind: Kind, name: str) -> None:
        """Raise if the object is missing, since pods would wait for it for ever. Pass if we may not read it."""
        with ignore_status(403):
            if self.get(kind, name) is None:
                raise SetupError(f"There is no {kind.name} {name} in namespace {self.name}. Create it first.")

    def likely_causes(self, suspects: Sequence[Object]) -> list[str]:
        gathered = evidence.gather(self.cluster, self.name, suspects)
        return diagnosis.likely_causes(gathered, self.name, rules=platforms.diagnosis_rules())

    def pull_has_failed(self, pod: Object) -> bool:
        """Return whether the pod's image pull has failed so often that another attempt is unlikely to work."""
        if waiting_reasons(pod).isdisjoint(_PULL_FAILURES):
            return False
        events = self._events(pod)
        try:
            return events is None or any(pulls.has_failed(each, _only(pod).model_dump()) for each in events)
        except CheckFailed:
            return True

    def deadline_after_pulls(self, pod: Object, began: float, deadline: float) -> float:
        """Return the deadline plus the time that the pod has spent pulling. Times are seconds since the epoch."""
        events = self._events(pod)
        if events is None:
            return deadline + PULL_SECONDS
        allowance = pulls.Allowance(pods=_only(pod), seconds=PULL_SECONDS)
        return pulls.extended_deadline(events, allowance, began, deadline, time.time())

    def count_schedulable_nodes(self, selector: Mapping[str, str]) -> int:
        pod: Object = {"metadata": {}, "spec": {"containers": [], "nodeSelector": dict(selector)}}
        placed = (self.owner.apply_profile(pod) if self.owner else pod)["spec"]
        labels = ",".join(map("=".join, placed["nodeSelector"].items()))
        try:
            nodes = self.cluster.iter_objects(Target(NODE, labels=labels))
            count = sum(is_schedulable(each, placed.get("tolerations", ())) for each in nodes)
        except ApiError as error:
            if error.status == 403:
                fix = access.how_to_grant([access.rule("", "nodes", ["list"])])
                raise access.NotPermitted(
                    f"You may not list the cluster's nodes, so they cannot be counted. Give workers=. {fix}"
                ) from None
            raise
        if not count:
            raise SetupError(
                f"The cluster has no schedulable node{labels and f' with the labels {labels}'}. "
                "Correct node_selector or, if an autoscaler will add nodes, give workers=."
            )
        return count

    def _events(self, pod: Object) -> list[Object] | None:
        """Return the pod's events, or None if we may not list them."""
        about_pod = Target(EVENT, self.name, fields=f"involvedObject.uid={objects.uid(pod)}")
        with ignore_status(403):
            return list(self.cluster.iter_objects(about_pod))
        return None


@contextlib.contextmanager
def translate_api_errors() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.transient and error.status != 401:  # Unchanged, so that an Airflow task tries again.
            raise
        raise SetupError(str(error.explained())) from None


def poll(look: Callable[[], _Result], *, seconds: float, interval: float) -> _Result | None:
    """Return the first true result of `look`, or None once `seconds` have passed."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda result: not result),
        stop=tenacity.stop_after_delay(seconds),
        wait=tenacity.wait_fixed(interval),
        retry_error_callback=lambda _: None,
    )(look)


def waiting_reasons(pod: Object) -> set[str | None]:
    return {objects.get_in(each, "state", "waiting", "reason") for each in evidence.container_statuses(pod)}


def _only(pod: Object) -> pulls.Pods:
    return pulls.Pods.of(pod, re.escape(objects.name(pod)))


def is_schedulable(node: Object, tolerations: Sequence[Object] = ()) -> bool:
    taints = [each for each in objects.get_in(node, "spec", "taints") or [] if each["effect"] != "PreferNoSchedule"]
    is_tolerated = all(any(_tolerates(each, taint) for each in tolerations) for taint in taints)
    return objects.is_true(node, "Ready") and is_tolerated and not objects.get_in(node, "spec", "unschedulable")


def _tolerates(toleration: Object, taint: Object) -> bool:
    fits = all(toleration.get(field) in (None, taint[field]) for field in ("key", "effect"))
    return fits and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))


def open_cluster(file: str | os.PathLike[str] | None, context: str) -> Cluster:
    if file is None and not os.environ.get("KUBERNETES_SERVICE_HOST"):
        raise SetupError(
            "No cluster was named, and kubectl's current context is never assumed. "
            "Give kubeconfig=, such as '~/.kube/config'."
        )
    return kubeconfig.open_cluster(None if file is None else Path(file).expanduser(), context)


def bundled_manifests(name: str) -> list[Object]:
    return [each.body for each in manifests.load(paths.include() / "manifests/parallel_search" / name)]


def pod_sources(pattern: str) -> dict[str, str]:
    """Return source files of the `pod` package by name, for a ConfigMap."""
    folder = Path(__file__).with_name("pod")
    return {file.name: file.read_text() for file in sorted(folder.glob(pattern))}
