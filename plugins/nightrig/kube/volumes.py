"""Find the claims and volumes that a run has caused. They have no owner, so the garbage collector leaves them."""

import re
from collections.abc import Collection, Sequence

from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError, ignore_status
from nightrig.kube.api.kinds import Kind, Target
from nightrig.kube.objects import Object

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)

_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_MERGE_PATCH = "application/merge-patch+json"


def stateful_sets(cluster: Cluster, listed: Sequence[Object]) -> list[Object]:
    """Return the StatefulSets among the listed objects, in full."""
    return cluster.get_full([each for each in listed if each["kind"] == "StatefulSet"])


def claims_of(cluster: Cluster, sets: Sequence[Object]) -> list[Object]:
    """Return the metadata of the claims that were created from these StatefulSets' templates."""
    namespaces = sorted(set(map(objects.namespace, sets)))
    claims = [each for name in namespaces for each in cluster.list_kinds([CLAIM], name)]
    return [claim for claim in claims if any(_was_created_for(claim, each) for each in sets)]


def provisioned(cluster: Cluster, claims: Sequence[Object], namespaces: Collection[str]) -> list[Object] | None:
    """Return the volumes that were provisioned for these claims, or for any in `namespaces`. None means forbidden."""
    uids = set(map(objects.uid, claims))

    def is_ours(volume: Object) -> bool:
        claim = volume["spec"].get("claimRef") or {}
        is_dynamic = objects.get_in(volume, "metadata", "annotations", _PROVISIONED_BY)
        # A provisioner names a volume after its claim's UID. One with another name had data before this claim took it.
        is_new = bool(claim.get("uid")) and claim["uid"] in objects.name(volume)
        return bool(is_dynamic) and is_new and (claim.get("uid") in uids or claim.get("namespace") in namespaces)

    with ignore_status(403):
        return list(filter(is_ours, cluster.iter_objects(Target(VOLUME))))
    return None


def reclaim(cluster: Cluster, volume: Object) -> bool:
    """Have the provisioner delete a released volume, and return whether it will. Deleting it would leave its disk."""
    policy = {"persistentVolumeReclaimPolicy": "Delete"}
    return policy.items() <= volume["spec"].items() or try_to_merge(cluster, volume, {"spec": policy})


def try_to_merge(cluster: Cluster, obj: Object, change: Object) -> bool:
    """Patch an object if it is still there, and return False if that is refused."""
    body = {**change, "metadata": {**change.get("metadata", {}), "uid": objects.uid(obj)}}
    try:
        cluster.client.request("PATCH", cluster.path_of(obj), body=body, content_type=_MERGE_PATCH)
    except ApiError as error:
        if error.transient:
            raise
        return error.status in (404, 409)
    return True


def _was_created_for(claim: Object, stateful_set: Object) -> bool:
    """A claim of the right name that is older than the StatefulSet is someone else's, and was only mounted."""
    spec, metadata = stateful_set["spec"], claim["metadata"]
    prefixes = [f"{objects.name(each)}-{objects.name(stateful_set)}" for each in spec.get("volumeClaimTemplates", [])]
    return (
        objects.namespace(claim) == objects.namespace(stateful_set)
        and re.sub(r"-\d+$", "", objects.name(claim)) in prefixes
        and spec["selector"].get("matchLabels", {}).items() <= metadata.get("labels", {}).items()
        and metadata["creationTimestamp"] >= stateful_set["metadata"]["creationTimestamp"]
    )
