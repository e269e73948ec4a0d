"""Read image pulls from the kubelet's events.

A pod's status is not enough: ContainerCreating also covers a volume that never mounts, and ImagePullBackOff stays
while the next attempt is under way.
"""

import re
from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.objects import Object

POD_EVENTS = "involvedObject.kind=Pod"
FAILURE_EVENTS = f"{POD_EVENTS},reason=Failed"

_ATTEMPT_FAILED = "Error: ErrImagePull"
# How often an event must recur. A registry may be away for a moment, and a new pull secret may come late.
_FINAL_AFTER = (
    (re.compile(r"Error: (InvalidImageName|ErrImageNeverPull)"), 1),
    (re.compile(r"Failed to pull image.*(not found|manifest unknown|denied|unauthorized|forbidden)", re.I | re.S), 2),
    (re.compile(_ATTEMPT_FAILED), 3),
)
_RECHECK_SECONDS = 5


class Pods(BaseModel):
    """A workload's pods, as events identify them: events carry no labels."""

    names: str  # A regular expression.
    created: str  # The workload's creationTimestamp. Older events are about an earlier run's pods.

    @classmethod
    def of(cls, workload: Object, names: str) -> "Pods":
        return cls(names=names, created=workload["metadata"]["creationTimestamp"])

    def are_subject_of(self, event: Object) -> bool:
        is_ours = re.fullmatch(self.names, event["involvedObject"].get("name", ""))
        # Both times are the API server's, so a node's clock cannot make an event seem too old.
        happened = objects.epoch_seconds(event["metadata"]["creationTimestamp"])
        return bool(is_ours) and happened >= objects.epoch_seconds(self.created)


class Allowance(BaseModel):
    """Up to `seconds` of these pods' pulls do not count against a wait's timeout."""

    pods: Pods
    seconds: float


def has_failed(event: Object, pods: Object) -> bool:
    """Raise `CheckFailed` if the event shows that one of the pods cannot pull its image."""
    message, count = event.get("message") or "", event.get("count") or 1
    is_final = any(pattern.match(message) and count >= needed for pattern, needed in _FINAL_AFTER)
    if not (is_final and Pods.model_validate(pods).are_subject_of(event)):
        return False
    raise CheckFailed(
        f"Pod/{event['involvedObject']['name']} cannot pull its image. "
        "Check the image's name, the route to its registry, and the pull secret.",
        expected="the image to be pulled",
        last_seen=f"event {objects.shortened(objects.state(event), 600)}" + (f" ({count} times)" if count > 1 else ""),
    )


def extended_deadline(
    events: Iterable[Object], allowance: Allowance, began: float, deadline: float, now: float
) -> float:
    """Return the deadline plus the time spent pulling before it came. Pulls that overlap count once."""
    extended, counted_until = deadline, began
    for start, end in sorted(_intervals(filter(allowance.pods.are_subject_of, events), now)):
        if start < extended and end > counted_until:
            extended += end - max(start, counted_until)
            counted_until = end
    return min(extended, deadline + allowance.seconds)


def _intervals(events: Iterable[Object], now: float) -> Iterator[tuple[float, float]]:
    """Yield the start and end of each container's first pull, failed attempts included."""
    by_container: dict[tuple[str, str], list[Object]] = {}
    for event in events:
        subject = event["involvedObject"]
        by_container.setdefault((subject.get("uid", ""), subject.get("fieldPath", "")), []).append(event)
    for own in by_container.values():
        started = [each for each in own if each.get("reason") == "Pulling"]
        if not started:
            continue
        start = min(_time(each, "firstTimestamp") for each in started)
        pulled = [_time(each, "firstTimestamp") for each in own if each.get("reason") == "Pulled"]
        failed = [each for each in own if each.get("message") == _ATTEMPT_FAILED]
        if pulled:
            yield start, min(pulled)
        elif _count(failed) >= _count(started):
            yield start, max(_time(each, "lastTimestamp") for each in failed)
        else:  # Still pulling. An end slightly in the future keeps the wait from asking again at once.
            yield start, now + _RECHECK_SECONDS


def _count(events: Iterable[Object]) -> int:
    return sum(each.get("count") or 1 for each in events)


def _time(event: Object, field: str) -> float:
    return objects.epoch_seconds(event.get(field) or event["metadata"]["creationTimestamp"])
