"""Patch an object once, however often the request is repeated."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from nightrig.errors import CheckFailed, Inconclusive, SetupError, did_you_mean
from nightrig.kube import objects
from nightrig.kube.cluster import Cluster
from nightrig.kube.failures import ApiError
from nightrig.kube.objects import Object
from nightrig.kube.ownership import digest
from nightrig.kube.targets import Target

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


@dataclass(frozen=True)
class Notebook:
    """Memory that outlives the process, for a write whose reply may never come."""

    read: Callable[[], Any]
    write: Callable[[Any], None]


def patch(cluster: Cluster, obj: Object, change: Patch, notebook: Notebook) -> Object:
    """Returns the object as the patch left it."""
    target = Target.of(cluster.kinds.of(obj), obj)
    path = target.kind.path(target.namespace, target.name, change.subresource)
    if change.type == "json":
        reply = _patch_once(cluster, obj, path, change, notebook)
    else:  # These set absolute values, so a repeat changes nothing. The UID keeps them off a namesake.
        metadata = {**change.body.get("metadata", {}), "uid": objects.uid(obj)}
        reply = _send(cluster, path, replace(change, body={**change.body, "metadata": metadata}))
    if reply["kind"] == obj["kind"]:
        return objects.sanitized(reply)
    return next(cluster.each(target, at=objects.version(reply)))  # `scale` answers with a kind of its own.


def _patch_once(cluster: Cluster, obj: Object, path: str, change: Patch, notebook: Notebook) -> Object:
    """A JSON patch that appends or removes must not be repeated, so note how to recognise its effect first."""
    give_up = time.monotonic() + cluster.client.patience
    while True:
        current: Object = cluster.client.json("GET", path)
        if objects.uid(current) != objects.uid(obj):
            raise CheckFailed(f"{objects.title(obj)} was replaced by another object before it could be patched.")
        before, unanswered = _fingerprint(current, change), notebook.read()
        if unanswered and before == unanswered["after"]:
            return current
        if unanswered and before != unanswered["before"]:
            raise Inconclusive(f"Cannot tell whether {objects.title(obj)} was patched: the reply was lost.")
        after = _fingerprint(_send(cluster, path, change, dry_run=True), change)
        notebook.write({"before": before, "after": after})
        guard = {"op": "replace", "path": "/metadata/resourceVersion", "value": objects.version(current)}
        try:
            return _send(cluster, path, replace(change, body=[*change.body, guard]), patience=0)
        except ApiError as error:
            if not (error.transient or error.status == 409) or time.monotonic() > give_up:
                raise
            if error.status == 409 and not unanswered:  # Someone else wrote first; ours was not applied.
                notebook.write({})
            time.sleep(error.pause(failures=2))


def _send(
    cluster: Cluster, path: str, change: Patch, *, dry_run: bool = False, patience: float | None = None
) -> Object:
    query = {"fieldManager": "nightrig", "fieldValidation": "Strict", "dryRun": "All" if dry_run else None}
    reply: Object = cluster.client.json(
        "PATCH", path, query=query, body=change.body, content_type=_CONTENT_TYPES[change.type], patience=patience
    )
    return reply


def _fingerprint(obj: Object, change: Patch) -> str:
    pointers = [operation[key] for operation in change.body for key in ("path", "from") if key in operation]
    return digest(json.dumps([_touched(obj, pointer) for pointer in pointers], sort_keys=True))


def _touched(value: Any, pointer: str) -> Any:
    """What a JSON pointer leads to or, if it ends in a list, that whole list."""
    keys = [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]
    for depth, key in enumerate(keys, start=1):
        if not isinstance(value, list):
            value = objects.dig(value, key)
        elif depth < len(keys):
            value = value[int(key)] if key.isdigit() and int(key) < len(value) else None
    return value


def _is_operation(step: Any) -> bool:
    return isinstance(step, dict) and step.get("op") in _OPERATIONS and isinstance(step.get("path"), str)
