"""Why objects have outlived the owner that was deleted."""

from collections.abc import Sequence

from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.failures import ApiError
from nightrig.kube.objects import Object

_MAX_EXAMINED, _MAX_CAUSES = 30, 3


def causes(cluster: Cluster, doomed: Sequence[Object]) -> list[str]:
    """For those that the garbage collector should have taken by now. It keeps no log that a user could read."""
    uids = set(map(objects.uid, doomed))
    left = {objects.uid(each): each for each in cluster.whole(list(doomed[:_MAX_EXAMINED]))}
    due = [
        each
        for uid, each in left.items()
        if uid in uids
        and not objects.is_terminating(each)
        and not any(owner["uid"] in left for owner in objects.owners(each))
    ]
    return [_why(cluster, each, uids) for each in due[:_MAX_CAUSES]]


def _why(cluster: Cluster, obj: Object, doomed: set[str]) -> str:
    title = objects.title(obj)
    if not objects.owners(obj):
        return f"{title} has lost its ownerReferences, so the garbage collector leaves it."
    if others := [f"{each['kind']}/{each['name']}" for each in objects.owners(obj) if each["uid"] not in doomed]:
        return f"{title} stays because it has another owner, {', '.join(others)}."
    path = cluster.kinds.of(obj).path(objects.namespace(obj), objects.name(obj))
    try:
        # In the query too, since a proxy may drop the body of a DELETE.
        cluster.client.request("DELETE", path, query={"dryRun": "All"}, body={"dryRun": ["All"]}, patience=0)
    except ApiError as error:
        if error.from_admission or error.status in (400, 422):  # For a Secret, the reply's own words are withheld.
            return f"{title} cannot be deleted, because admission refuses: {error}"
    return f"{title} has outlived its owner: the garbage collector is not running, is behind, or may not delete it."
