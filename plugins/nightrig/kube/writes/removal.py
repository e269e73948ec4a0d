"""Delete objects by UID and wait until they are gone."""

from collections.abc import Iterable, Iterator, Sequence

from nightrig.kube import objects, waits
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.failures import ApiError
from nightrig.kube.api.kinds import Kind
from nightrig.kube.objects import Object
from nightrig.kube.targets import Target
from nightrig.kube.waits.conditions import DELETE
from nightrig.kube.waits.spec import Outcome, Wait


def delete(cluster: Cluster, doomed: Iterable[Object]) -> None:
    for obj in doomed:
        # In the background: in the foreground, some operators re-create dependants as fast as they go.
        options = {"preconditions": {"uid": objects.uid(obj)}, "propagationPolicy": "Background"}
        path = cluster.kinds.of(obj).path(objects.namespace(obj), objects.name(obj))
        try:
            cluster.client.request("DELETE", path, body=options)
        except ApiError as error:
            if error.status not in (404, 409):  # Gone, replaced by a namesake, or already terminating.
                raise


def await_gone(cluster: Cluster, doomed: Sequence[Object], deadline: float) -> list[Outcome]:
    return waits.block_on(list(absences(cluster, doomed, deadline)), cluster.client.connect)


def absences(cluster: Cluster, doomed: Sequence[Object], deadline: float) -> Iterator[Wait]:
    """One wait for each kind and namespace, however many objects there are."""
    groups: dict[tuple[Kind, str], list[Object]] = {}
    for obj in doomed:
        groups.setdefault((cluster.kinds.of(obj), objects.namespace(obj)), []).append(obj)
    for (kind, namespace), group in groups.items():
        several = Target(kind, namespace, uids=tuple(map(objects.uid, group)))
        yield Wait(target=Target.of(kind, group[0]) if len(group) == 1 else several, until=[DELETE], deadline=deadline)
