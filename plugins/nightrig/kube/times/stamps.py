"""Read an object's timestamps from its status, and a pod's from its events too."""

import contextlib
import math
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from nightrig.kube import objects
from nightrig.kube.objects import Object

MAX_OBJECTS = 3000  # At one time. Each takes about 300 bytes of XCom.

_SUCCESS = ("complete", "completed", "succeeded")
_END_FIELDS = ("completionTime", "finishedAt", "endTime")
_READY = ("Available", "Ready")
_MAX_CONDITIONS = 20
_MAX_SKEW_SECONDS = 3600


class Stamps(BaseModel):
    """When things first happened to one object, in whole seconds since the epoch."""

    uid: str
    kind: str = "Pod"  # As `Kind.group`.
    name: str
    owners: list[str] = []
    created: float | None = None  # None for a pod that is known only from events.
    scheduled: float | None = None
    running: float | None = None
    ready: float | None = None
    finished: float | None = None  # With success.
    last_change: float | None = None  # Set if it has succeeded without saying when.
    conditions: dict[str, float] = {}  # Those that are true. A pod's are left out.
    pull_seconds: float | None = None  # Its longest image pull.

    def merged(self, other: "Stamps") -> "Stamps":
        """Return the earliest of each time, so that a restart or a resume does not move it."""
        names = ("created", "scheduled", "running", "ready", "finished", "last_change")
        changes: dict[str, Any] = {name: earliest([getattr(self, name), getattr(other, name)]) for name in names}
        changes["pull_seconds"] = latest([self.pull_seconds, other.pull_seconds])
        changes["owners"] = self.owners or other.owners
        changes["conditions"] = self.conditions | {
            name: min(time, self.conditions.get(name, time)) for name, time in other.conditions.items()
        }
        return self.model_copy(update=changes)


def may_be_workload(obj: Object) -> bool:
    """Whether this is a stored pod, or of a kind that can make pods or queue them."""
    group = str(obj.get("apiVersion")).rpartition("/")[0]
    is_custom = "." in group and not group.endswith(".k8s.io")
    is_built_in = group in ("apps", "batch") or obj.get("kind") in ("Pod", "ReplicationController")
    return (is_custom or is_built_in) and bool(objects.get_in(obj, "metadata", "uid"))


def of_objects(found: Iterable[Object]) -> list[Stamps]:
    return [_of_object(each) for each in found if may_be_workload(each)]


def merge(many: Iterable[Stamps], into: dict[str, Stamps] | None = None) -> dict[str, Stamps]:
    """Return one `Stamps` for each UID."""
    merged = {} if into is None else into
    for each in many:
        merged[each.uid] = merged[each.uid].merged(each) if each.uid in merged else each
    return merged


def earliest(times: Iterable[float | None]) -> float | None:
    return min((each for each in times if each is not None), default=None)


def latest(times: Iterable[float | None]) -> float | None:
    return max((each for each in times if each is not None), default=None)


class PodEvents:
    """Gathers pods' times from a stream of events. Events outlast a pod, and only they tell of image pulls."""

    def __init__(self) -> None:
        self._pods: dict[str, Stamps] = {}
        self._pulls: dict[tuple[str, str], dict[str, float]] = {}  # By pod and container, and then by reason.

    def add(self, event: Object) -> None:
        subject, reason = event["involvedObject"], event.get("reason")
        uid, container = subject.get("uid"), subject.get("fieldPath") or ""
        if subject.get("kind") != "Pod" or reason not in ("Scheduled", "Pulling", "Pulled", "Started"):
            return
        time = _time(event.get("firstTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"])
        if not uid or time is None or (uid not in self._pods and len(self._pods) >= MAX_OBJECTS):
            return
        pod = self._pods.setdefault(uid, Stamps(uid=uid, name=subject.get("name", "")))
        if reason == "Scheduled":
            pod.scheduled = earliest([pod.scheduled, time])
        elif reason != "Started":
            times = self._pulls.setdefault((uid, container), {})
            times[reason] = min(time, times.get(reason, time))
        elif container.startswith("spec.containers"):
            pod.running = earliest([pod.running, time])

    def stamps(self) -> list[Stamps]:
        for (uid, _), times in self._pulls.items():
            if "Pulled" in times:  # With no Pulling before it, the node had the image.
                seconds = max(0.0, times["Pulled"] - times.get("Pulling", times["Pulled"]))
                self._pods[uid].pull_seconds = latest([self._pods[uid].pull_seconds, seconds])
        return list(self._pods.values())


def _of_object(obj: Object) -> Stamps:
    created = _time(obj["metadata"].get("creationTimestamp"))

    def time(text: Any) -> float | None:
        """A container that could not start is dated 1970."""
        found = _time(text)
        return found if found and created and found >= created - _MAX_SKEW_SECONDS else None

    listed = [(each, time(each.get("lastTransitionTime"))) for each in objects.conditions(obj)[-_MAX_CONDITIONS:]]
    true = {str(each.get("type"))[:100]: when for each, when in listed if when and each.get("status") == "True"}
    stamps = Stamps(
        uid=objects.uid(obj),
        kind=objects.group_kind(obj),
        name=objects.name(obj),
        owners=[each["uid"] for each in objects.owners(obj)],
        created=created,
        ready=earliest(map(true.get, _READY)),
    )
    is_success = any(str(objects.get_in(obj, "status", key)).lower() in _SUCCESS for key in ("phase", "state"))
    if stamps.kind == "Pod":
        containers = objects.get_in(obj, "status", "containerStatuses") or []
        states = [
            state for each in containers for key in ("state", "lastState") for state in each.get(key, {}).values()
        ]
        stamps.scheduled = true.get("PodScheduled")
        stamps.running = earliest(time(each.get("startedAt")) for each in states)
        stamps.finished = latest(time(each.get("finishedAt")) for each in states) if is_success else None
        return stamps
    stamps.conditions = true
    stamps.finished = earliest(when for name, when in true.items() if name.lower() in _SUCCESS)
    if stamps.finished is None and (is_success or objects.has_succeeded(obj)):
        stamps.finished = earliest(time(objects.get_in(obj, "status", key)) for key in _END_FIELDS)
        stamps.last_change = latest([created, *(when for _, when in listed)])
    return stamps


def _time(text: Any) -> float | None:
    with contextlib.suppress(TypeError, ValueError, OverflowError):  # A custom resource's status may hold anything.
        return float(math.floor(objects.epoch_seconds(text)))
    return None
