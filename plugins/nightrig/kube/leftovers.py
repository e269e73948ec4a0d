"""Find what runs have left in a cluster, and take it down in an order that lets finalizers finish."""

import datetime
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from nightrig.kube import objects, ownership
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import NotServed
from nightrig.kube.objects import Object
from nightrig.kube.ownership import DAG_LABEL, DEPLOYMENT_LABEL, EXPIRY_LABEL, RUN_ANNOTATION, RUN_LABEL
from nightrig.kube.writes import deleting


@dataclass(frozen=True)
class RunLeftovers:
    """The labelled objects of one run. Only their metadata."""

    key: str
    deployment: str
    objects: Sequence[Object]

    @property
    def id(self) -> str:
        return f"{self.deployment}/{self.key}"

    @property
    def dag(self) -> str:
        return _label(self.objects[0], DAG_LABEL)

    @property
    def expires(self) -> float:
        """When the last of them does, so that a run which still creates things keeps its first ones too."""
        stamps = [_label(each, EXPIRY_LABEL) for each in self.objects]
        return max(int(each) if each.isdecimal() and len(each) < 12 else float("inf") for each in stamps)

    @property
    def run(self) -> tuple[str, str]:
        """The ids of the DAG and of the run, or empty ones."""
        noted = (objects.get_in(each, "metadata", "annotations", RUN_ANNOTATION) for each in self.objects)
        dag_id, _, run_id = next(filter(None, noted), "").partition("/")
        return dag_id, run_id

    @property
    def namespaces(self) -> list[Object]:
        return [each for each in self.objects if objects.group_kind(each) == "Namespace"]

    @property
    def inside(self) -> list[Object]:
        return list(filter(objects.namespace, self.objects))

    @property
    def outside(self) -> list[Object]:
        return [each for each in self.objects if not objects.namespace(each) and each not in self.namespaces]


def find(cluster: Cluster, namespace: str) -> list[RunLeftovers]:
    """In one namespace or, given none, in the whole cluster. Of every deployment."""
    kinds = [kind for kind in cluster.kinds.deletable() if kind.namespaced or not namespace]
    return by_run(cluster.list_kinds(kinds, namespace, f"{DAG_LABEL},{RUN_LABEL},{EXPIRY_LABEL}"))


def by_run(found: Iterable[Object]) -> list[RunLeftovers]:
    runs: dict[tuple[str, str], list[Object]] = {}
    for each in found:
        deployment = _label(each, DEPLOYMENT_LABEL) or ownership.UNNAMED_DEPLOYMENT
        runs.setdefault((_label(each, RUN_LABEL), deployment), []).append(each)
    return [RunLeftovers(key, deployment, made) for (key, deployment), made in runs.items()]


def orphans(cluster: Cluster, surveyed: Sequence[Object], custom_kinds: Collection[str], since: float) -> list[Object]:
    """Objects made after `since` whose owners are all gone, of the kinds that `list_related` leaves out."""
    uids = set(map(objects.uid, surveyed))

    def is_orphan(obj: Object) -> bool:
        owners = objects.owners(obj)
        if not owners or any(each["uid"] in uids for each in owners):
            return False
        if cluster.kinds.of(obj).is_built_in or objects.group_kind(obj) in custom_kinds:
            return False
        is_new = datetime.datetime.fromisoformat(obj["metadata"]["creationTimestamp"]).timestamp() >= since
        return is_new and all(_has_gone(cluster, objects.namespace(obj), each) for each in owners)

    return list(filter(is_orphan, surveyed))


def delete_roots(cluster: Cluster, doomed: Sequence[Object]) -> None:
    """Some controllers copy our labels to what they create, and would create it again while its owner lasts."""
    owned = set(map(objects.uid, objects.descendants(doomed, doomed)))
    for root in (each for each in doomed if objects.uid(each) not in owned and not objects.is_terminating(each)):
        try:
            deleting.delete(cluster, [root])
        except ApiError as error:
            # Its owner is gone. We may not delete every kind, and the garbage collector will.
            if error.status != 403 or error.from_admission or not objects.owners(root):
                raise


def still_there(cluster: Cluster, doomed: Sequence[Object]) -> list[Object]:
    uids = set(map(objects.uid, doomed))
    return [each for each in cluster.get_full(list(doomed)) if objects.uid(each) in uids]


def why_stuck(cluster: Cluster, left: Sequence[Object]) -> list[str]:
    """The objects that hold the others up, if any can be seen."""
    within = [each for obj in left if obj["kind"] == "Namespace" for each in cluster.list_all(objects.name(obj))]
    held = [each for each in (*left, *within) if objects.is_terminating(each) and each["metadata"].get("finalizers")]
    return [
        f"{_place(each)} is held by the finalizer {', '.join(each['metadata']['finalizers'])}." for each in held
    ] or [f"{_place(each)} is still there: {objects.state(each)}" for each in left]


def _has_gone(cluster: Cluster, namespace: str, reference: Object) -> bool:
    """Whether an owner is known not to exist."""
    try:
        kind = cluster.kinds.of(reference)
        if kind in cluster.broken_kinds:
            return False
        owner = cluster.get(kind, namespace, reference["name"])
    except NotServed:
        return False
    except ApiError as error:
        if error.status != 403:
            raise
        return False
    return owner is None or objects.uid(owner) != reference["uid"]


def _label(obj: Object, name: str) -> str:
    return str(objects.get_in(obj, "metadata", "labels", name) or "")


def _place(obj: Object) -> str:
    return objects.title(obj) + (f" in namespace {objects.namespace(obj)}" if objects.namespace(obj) else "")
