"""Find what runs have left in a cluster, and delete it in an order that lets finalizers finish."""

import enum
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from nightrig.kube import objects, ownership
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import NotServed
from nightrig.kube.objects import Object
from nightrig.kube.ownership import DAG_LABEL, DEPLOYMENT_LABEL, EXPIRY_LABEL, RUN_ANNOTATION, RUN_LABEL
from nightrig.kube.writes import deleting


class Stage(enum.Enum):
    """The order of deletion. Namespaces go last: a controller may need to write in one to release a finalizer."""

    NAMESPACED = enum.auto()
    CLUSTER_SCOPED = enum.auto()
    NAMESPACES = enum.auto()

    @classmethod
    def of(cls, obj: Object) -> "Stage":
        if objects.namespace(obj):
            return cls.NAMESPACED
        return cls.NAMESPACES if objects.group_kind(obj) == "Namespace" else cls.CLUSTER_SCOPED

    def select(self, found: Iterable[Object]) -> list[Object]:
        return [each for each in found if Stage.of(each) is self]


@dataclass(frozen=True)
class RunLeftovers:
    """The metadata of one run's labelled objects."""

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
        """The latest expiry, so that a run which still creates objects keeps its first ones too."""
        stamps = [_label(each, EXPIRY_LABEL) for each in self.objects]
        return max(int(each) if each.isdecimal() and len(each) < 12 else float("inf") for each in stamps)

    @property
    def run(self) -> tuple[str, str]:
        """The ids of the DAG and of the run, or empty ones."""
        noted = (objects.get_in(each, "metadata", "annotations", RUN_ANNOTATION) for each in self.objects)
        dag_id, _, run_id = next(filter(None, noted), "").partition("/")
        return dag_id, run_id


def find(cluster: Cluster, namespace: str) -> list[RunLeftovers]:
    """Return the leftovers of every deployment's runs, in one namespace or, given none, in the whole cluster."""
    kinds = [kind for kind in cluster.kinds.deletable() if kind.namespaced or not namespace]
    return by_run(cluster.list_kinds(kinds, namespace, f"{DAG_LABEL},{RUN_LABEL},{EXPIRY_LABEL}"))


def by_run(found: Iterable[Object]) -> list[RunLeftovers]:
    runs: dict[tuple[str, str], list[Object]] = {}
    for each in found:
        deployment = _label(each, DEPLOYMENT_LABEL) or ownership.UNNAMED_DEPLOYMENT
        runs.setdefault((_label(each, RUN_LABEL), deployment), []).append(each)
    return [RunLeftovers(key, deployment, made) for (key, deployment), made in runs.items()]


def with_dependants(owners: Sequence[Object], candidates: Iterable[Object]) -> list[Object]:
    """Return the owners and those of the candidates that they own, directly or not, each once."""
    return list({objects.uid(each): each for each in (*owners, *objects.descendants(owners, candidates))}.values())


def orphans(cluster: Cluster, listed: Sequence[Object], custom_kinds: Collection[str], since: float) -> list[Object]:
    """Return the objects created after `since` whose owners are gone, of the kinds that `list_related` leaves out."""
    uids = set(map(objects.uid, listed))

    def is_orphan(obj: Object) -> bool:
        owners = objects.owners(obj)
        if not owners or any(each["uid"] in uids for each in owners):
            return False
        if cluster.kinds.of(obj).is_built_in or objects.group_kind(obj) in custom_kinds:
            return False
        is_new = objects.epoch_seconds(obj["metadata"]["creationTimestamp"]) >= since
        return is_new and all(_has_gone(cluster, objects.namespace(obj), each) for each in owners)

    return list(filter(is_orphan, listed))


def delete_roots(cluster: Cluster, to_delete: Sequence[Object]) -> None:
    """Delete the objects that no other of them owns. A controller would recreate the rest while their owner lasts."""
    owned = set(map(objects.uid, objects.descendants(to_delete, to_delete)))
    for root in (each for each in to_delete if objects.uid(each) not in owned and not objects.is_terminating(each)):
        try:
            deleting.delete(cluster, [root])
        except ApiError as error:
            # Its owner is gone. We may not delete every kind, and the garbage collector will.
            if error.status != 403 or error.from_admission or not objects.owners(root):
                raise


def still_there(cluster: Cluster, to_delete: Sequence[Object]) -> list[Object]:
    uids = set(map(objects.uid, to_delete))
    return [each for each in cluster.get_full(list(to_delete)) if objects.uid(each) in uids]


def why_stuck(cluster: Cluster, left: Sequence[Object]) -> list[str]:
    """Return a line for each object that a finalizer holds or, if there is none, for each that is left."""
    within = [each for obj in left if obj["kind"] == "Namespace" for each in cluster.list_all(objects.name(obj))]
    held = [each for each in (*left, *within) if objects.is_terminating(each) and each["metadata"].get("finalizers")]
    return [
        f"{_place(each)} is held by the finalizer {', '.join(each['metadata']['finalizers'])}." for each in held
    ] or [f"{_place(each)} is still there: {objects.state(each)}" for each in left]


def _has_gone(cluster: Cluster, namespace: str, reference: Object) -> bool:
    """Return whether an owner is known not to exist."""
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
