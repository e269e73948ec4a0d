"""Patch an object once, however often the request or the task is repeated."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from nightrig.errors import CheckFailed, Inconclusive, SetupError, did_you_mean
from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError, HistoryLost, retrying
from nightrig.kube.objects import Object
from nightrig.kube.ownership import digest

_CONTENT_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
}
_OPERATIONS = ("add", "remove", "replace", "move", "copy", "test")


@dataclass(frozen=True)
class Patch:
    body: Any
    type: str
    subresource: str = ""

    def __post_init__(self) -> None:
        if self.type not in _CONTENT_TYPES:
            raise SetupError(f"patch_type must be merge, json or strategic.{did_you_mean(self.type, _CONTENT_TYPES)}")
        if self.type != "json" and not isinstance(self.body, dict):
            raise SetupError(f"A {self.type} patch is a dict. For a list of operations use patch_type='json'.")
        if self.type == "json" and not (isinstance(self.body, list) and all(map(_is_operation, self.body))):
            raise SetupError("A JSON patch is a list such as [{'op': 'replace', 'path': '/spec/x', 'value': 1}].")

    @property
    def paths(self) -> list[list[str]]:
        """The keys that lead to each value that it may change."""
        if self.type != "json":
            return list(_leaves(self.body))
        pointers = [operation[key] for operation in self.body for key in ("path", "from") if key in operation]
        return [[key.replace("~1", "/").replace("~0", "~") for key in each.split("/")[1:]] for each in pointers]


@dataclass(frozen=True)
class Checkpoint:
    """A stored value that outlives the process, so that a retry can tell whether a write was sent."""

    read: Callable[[], Any]
    write: Callable[[Any], None]


class _Intent(BaseModel):
    """A patch that is about to be sent, and how to recognise its effect. It holds digests: values may be secret."""

    turn: int
    body: str
    places: list[list[str]]
    sent_at: str  # The object's resourceVersion.
    before: str
    after: str
    written_at: str = ""  # Once the reply has come.

    def fingerprint(self, obj: Object) -> str:
        return _fingerprint(obj, self.places)


def patch(cluster: Cluster, obj: Object, change: Patch, checkpoint: Checkpoint, turn: int = 0) -> Object:
    """Return the object as the patch left it. In another `turn`, the patch is applied again if its effect is gone."""
    give_up = time.monotonic() + cluster.client.retry_seconds

    def should_retry(error: ApiError) -> bool:
        is_conflict = error.status == 409 and change.type == "json"
        return (error.transient or is_conflict) and time.monotonic() <= give_up

    for attempt in retrying(should_retry, backoff=False):
        earlier = _Intent.model_validate(saved) if (saved := checkpoint.read()) else None
        try:
            current = _read(cluster, obj)
        except ApiError as error:
            if not (error.status == 404 and earlier and earlier.turn == turn):
                raise
            return objects.sanitized(_result_when_deleted(earlier, cluster, obj))
        if earlier and earlier.turn != turn and earlier.fingerprint(current) != earlier.after:
            earlier = None
        if earlier and (result := _earlier_result(earlier, cluster, current, change)):
            return objects.sanitized(result)
        intent = _Intent(
            turn=turn,
            body=_digest(obj, change.body),
            places=change.paths,
            sent_at=objects.version(current),
            before=_fingerprint(current, change.paths),
            after=_fingerprint(_send(cluster, current, change, dry_run=True), change.paths),
        )
        checkpoint.write(intent.model_dump())
        with attempt:
            try:
                reply = _send(cluster, current, change)
            except ApiError as error:
                if not (earlier or error.transient):  # It was refused, so there is no effect to look for.
                    checkpoint.write({})
                raise
    checkpoint.write({**intent.model_dump(), "after": intent.fingerprint(reply), "written_at": objects.version(reply)})
    is_same_kind = reply["kind"] == obj["kind"]  # `scale` answers with a kind of its own.
    return objects.sanitized(reply if is_same_kind else _as_written(cluster, current, objects.version(reply)))


def _read(cluster: Cluster, obj: Object) -> Object:
    """Return the object's current state, not sanitized, since a patch may change a Secret's values."""
    current: Object = cluster.client.json("GET", cluster.path_of(obj))
    if objects.uid(current) != objects.uid(obj):
        raise CheckFailed(f"{objects.title(obj)} was replaced by another object before it could be patched.")
    return current


def _earlier_result(intent: _Intent, cluster: Cluster, current: Object, change: Patch) -> Object | None:
    """Return the object as an earlier request left it, or None if the patch is still to be sent."""
    if intent.written_at:
        return _as_written(cluster, current, intent.written_at)
    states, is_complete = _states_since(intent.sent_at, cluster, current)
    patched = [each for each in states if intent.before != intent.fingerprint(each) == intent.after]
    if patched:
        return patched[0] if is_complete else objects.after_a_gap(patched[0])
    sets_the_same_values = change.type != "json" and intent.body == _digest(current, change.body)
    is_untouched = is_complete and all(intent.fingerprint(each) == intent.before for each in states)
    if sets_the_same_values or is_untouched:
        return None
    raise Inconclusive(f"Cannot tell whether {objects.title(current)} was patched: the reply was lost.")


def _result_when_deleted(intent: _Intent, cluster: Cluster, obj: Object) -> Object:
    """Return the last result for an object that is gone, perhaps because of the patch."""
    if not intent.written_at:
        raise Inconclusive(f"Cannot tell whether {objects.title(obj)} was patched: the reply was lost, and it is gone.")
    return _as_written(cluster, obj, intent.written_at)


def _states_since(version: str, cluster: Cluster, current: Object) -> tuple[list[Object], bool]:
    """Return the states after `version`, oldest first, and whether none is missing."""
    states: list[Object] = []
    try:
        for state in cluster.history(current):
            if objects.version(state) == version:
                break
            states.insert(0, state)
    except HistoryLost:
        return states, False
    return states, True


def _as_written(cluster: Cluster, obj: Object, version: str) -> Object:
    try:
        return obj if objects.version(obj) == version else cluster.state_at(obj, version) or obj
    except HistoryLost:
        return objects.after_a_gap(obj)


def _send(cluster: Cluster, current: Object, change: Patch, *, dry_run: bool = False) -> Object:
    if change.type != "json":  # The UID keeps it off another object of the same name.
        metadata = {**change.body.get("metadata", {}), "uid": objects.uid(current)}
        change = replace(change, body={**change.body, "metadata": metadata})
    elif not dry_run:  # It may append or remove, so a request that was only delayed must not land after its repeat.
        guard = {"op": "replace", "path": "/metadata/resourceVersion", "value": objects.version(current)}
        change = replace(change, body=[*change.body, guard])
    reply: Object = cluster.client.json(
        "PATCH",
        cluster.path_of(current, change.subresource),
        query={"fieldManager": "nightrig", "fieldValidation": "Strict", "dryRun": "All" if dry_run else None},
        body=change.body,
        content_type=_CONTENT_TYPES[change.type],
        retry_seconds=None if dry_run else 0,
    )
    return reply


def _fingerprint(obj: Object, places: list[list[str]]) -> str:
    return _digest(obj, [_value_at(obj, keys) for keys in places])


def _digest(obj: Object, value: Any) -> str:
    return digest(objects.uid(obj), json.dumps(value, sort_keys=True))


def _leaves(body: Any, *keys: str) -> Iterator[list[str]]:
    """Yield the keys that lead to each value. A directive such as `$patch` covers the whole mapping that holds it."""
    if isinstance(body, dict) and body and not any(str(key).startswith("$") for key in body):
        for key, value in body.items():
            yield from _leaves(value, *keys, str(key))
    else:
        yield list(keys)


def _value_at(value: Any, keys: list[str]) -> Any:
    """Return the value under the keys or, if the last key is an index, that whole list."""
    for depth, key in enumerate(keys, start=1):
        if not isinstance(value, list):
            value = objects.get_in(value, key)
        elif depth < len(keys):
            value = value[int(key)] if key.isdigit() and int(key) < len(value) else None
    return value


def _is_operation(step: Any) -> bool:
    return isinstance(step, dict) and step.get("op") in _OPERATIONS and isinstance(step.get("path"), str)
