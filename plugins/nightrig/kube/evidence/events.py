"""The events that tell most, from a namespace that may hold any number."""

import datetime
from collections.abc import Sequence

from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.kinds import EVENT
from nightrig.kube.evidence import bounds
from nightrig.kube.evidence.hiding import hide
from nightrig.kube.evidence.model import Event
from nightrig.kube.objects import Object
from nightrig.kube.targets import Target

_MAX_EVENTS = 400


def read(
    cluster: Cluster, namespace: str, about: Sequence[Object] | None, secrets: Sequence[str]
) -> tuple[list[Event], int]:
    """Those about the given objects, or about any, the oldest first; and how many there were."""
    uids = {objects.uid(each) for each in about or []}
    # A deleted pod is in no survey, but is named after its owner.
    prefixes = tuple(f"{objects.name(each)}-" for each in about or [])
    kept: list[Event] = []
    total = 0
    for each in cluster.each(Target(EVENT, namespace)):
        subject = each["involvedObject"]
        if about is None or subject.get("uid") in uids or subject.get("name", "").startswith(prefixes):
            kept.append(_event(each, secrets))
            total += 1
        if len(kept) > 2 * _MAX_EVENTS:
            kept = bounds.most_telling_first(kept)[:_MAX_EVENTS]
    kept = bounds.first_within(bounds.most_telling_first(kept)[:_MAX_EVENTS], bounds.SNAPSHOT.events)
    return sorted(kept, key=lambda event: event.time), total


def _event(event: Object, secrets: Sequence[str]) -> Event:
    stamp = event.get("lastTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"]
    subject = event["involvedObject"]
    return Event(
        time=datetime.datetime.fromisoformat(stamp).timestamp(),
        type=event.get("type") or "Normal",
        reason=objects.shortened(hide(event.get("reason") or "", secrets), 200),
        subject=f"{subject.get('kind')}/{subject.get('name')}",
        subject_uid=subject.get("uid", ""),
        message=objects.shortened(hide(event.get("message") or "", secrets), 1000),
        count=event.get("count") or 1,
    )
