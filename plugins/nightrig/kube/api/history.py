"""An object's earlier states. etcd keeps them until it compacts, some minutes later, and a list can ask for each."""

from collections.abc import Iterator

from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster, exactly_at
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import Target
from nightrig.kube.objects import Object

MAX_STATES = 200


class Lost(Exception):
    """The server no longer has what came before."""


def just_before(obj: Object) -> str:
    """The resourceVersion at which the object had its previous state."""
    if not objects.version(obj).isdigit():
        raise Lost
    return str(int(objects.version(obj)) - 1)


def backwards(cluster: Cluster, latest: Object) -> Iterator[Object]:
    """`latest`, and each state before it as far as the object's first. They are not sanitized."""
    state: Object | None = latest
    for _ in range(MAX_STATES):
        if state is None:
            return
        yield state
        state = at(cluster, latest, just_before(state))
    raise Lost


def at(cluster: Cluster, obj: Object, version: str) -> Object | None:
    """None if it did not exist then."""
    target = Target.of(cluster.kinds.of(obj), obj)
    try:
        page = cluster.client.json("GET", target.path, query={**target.query, **exactly_at(version)})
    except ApiError as error:
        if error.status == 410:
            raise Lost from None
        raise
    return next((target.kind.complete(each) for each in page.get("items") or [] if target.includes(each)), None)
