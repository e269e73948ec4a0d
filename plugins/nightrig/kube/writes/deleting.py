"""Delete objects by UID, wait until they are gone, and explain why some are not."""

from collections.abc import Iterable, Sequence

from nightrig.kube import objects, waits
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError, ignore_status
from nightrig.kube.api.kinds import Kind, Target
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import DELETE
from nightrig.kube.waits.spec import Outcome, Wait

_MAX_EXAMINED, _MAX_CAUSES = 30, 3


def delete(cluster: Cluster, to_delete: Iterable[Object]) -> None:
    for obj in to_delete:
        # In the background: in the foreground, some operators re-create dependants as fast as they go.
        options = {"preconditions": {"uid": objects.uid(obj)}, "propagationPolicy": "Background"}
        with ignore_status(404, 409):  # Gone, replaced by another of its name, or already terminating.
            cluster.client.request("DELETE", cluster.path_of(obj), body=options)


def wait_until_gone(cluster: Cluster, deleted: Sequence[Object], deadline: float) -> list[Outcome]:
    """Wait with one watch for each kind and namespace, however many objects there are."""
    groups: dict[tuple[Kind, str], list[Object]] = {}
    for obj in deleted:
        groups.setdefault((cluster.kinds.of(obj), objects.namespace(obj)), []).append(obj)
    targets = [
        Target.of(kind, group[0]) if len(group) == 1 else Target(kind, namespace, uids=tuple(map(objects.uid, group)))
        for (kind, namespace), group in groups.items()
    ]
    planned = [Wait(target=each, until=[DELETE], deadline=deadline) for each in targets]
    return waits.block_on(planned, cluster.client.connector())


def explain_undeleted(cluster: Cluster, to_delete: Sequence[Object]) -> list[str]:
    """Return why objects remain that the garbage collector should have deleted. It has no log that users can read."""
    uids = set(map(objects.uid, to_delete))
    left = {objects.uid(each): each for each in cluster.get_full(list(to_delete[:_MAX_EXAMINED]))}
    overdue = [
        each
        for uid, each in left.items()
        if uid in uids
        and not objects.is_terminating(each)
        and not any(owner["uid"] in left for owner in objects.owners(each))
    ]
    return [_why_not_deleted(cluster, each, uids) for each in overdue[:_MAX_CAUSES]]


def _why_not_deleted(cluster: Cluster, obj: Object, to_delete: set[str]) -> str:
    title = objects.title(obj)
    if not objects.owners(obj):
        return f"{title} has lost its ownerReferences, so the garbage collector leaves it."
    if others := [f"{each['kind']}/{each['name']}" for each in objects.owners(obj) if each["uid"] not in to_delete]:
        return f"{title} stays because it has another owner, {', '.join(others)}."
    path = cluster.path_of(obj)
    try:
        # In the query too, since a proxy may drop the body of a DELETE.
        cluster.client.request("DELETE", path, query={"dryRun": "All"}, body={"dryRun": ["All"]}, retry_seconds=0)
    except ApiError as error:
        if error.from_admission or error.status in (400, 422):  # For a Secret, the reply's own words are withheld.
            return f"{title} cannot be deleted, because admission refuses: {error}"
    return f"{title} has outlived its owner: the garbage collector is not running, is behind, or may not delete it."
