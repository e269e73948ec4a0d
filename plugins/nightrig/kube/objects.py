"""Helpers for Kubernetes objects, which are plain JSON everywhere in nightrig."""

import datetime
import json
import re
from collections.abc import Iterable
from typing import Any

Object = dict[str, Any]

DOCKER_HUB = "docker.io"  # Where an image is from if its name does not say.
AFTER_A_GAP = "nightrig.io/after-a-gap"


def name(obj: Object) -> str:
    return str(obj["metadata"].get("name", ""))


def namespace(obj: Object) -> str:
    return str(obj["metadata"].get("namespace") or "")


def uid(obj: Object) -> str:
    return str(obj["metadata"].get("uid", ""))


def version(obj: Object) -> str:
    return str(obj["metadata"].get("resourceVersion", ""))


def version_number(text: str) -> int:
    """Return a resourceVersion as a number, or 0 if it is none."""
    return int(text) if text.isdecimal() else 0


def title(obj: Object) -> str:
    """Return `Kind/name`."""
    return f"{obj['kind']}/{name(obj)}"


def titles(found: Iterable[Object]) -> str:
    """Return `Kind/name` of each, separated by commas."""
    return ", ".join(map(title, found))


def group_kind(obj: Object) -> str:
    """Return `Kind.group`, or `Kind` in the core group, as kubectl accepts it."""
    group = obj["apiVersion"].rpartition("/")[0]
    return f"{obj['kind']}.{group}" if group else str(obj["kind"])


def get_in(value: Any, *keys: str) -> Any:
    """Return the value under `keys`, or None if any of them is absent."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def conditions(obj: Object) -> list[Object]:
    listed = get_in(obj, "status", "conditions")
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def condition(obj: Object, condition_type: str) -> Object | None:
    """Return the latest condition of this type, in any letter case."""
    matching = [each for each in conditions(obj) if str(each.get("type")).lower() == condition_type.lower()]
    return matching[-1] if matching else None


def is_terminating(obj: Object) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def owners(obj: Object) -> list[Object]:
    return list(obj["metadata"].get("ownerReferences") or [])


def is_controlled_by(obj: Object, owner: Object) -> bool:
    return any(each["uid"] == uid(owner) and each.get("controller") for each in owners(obj))


def descendants(ancestors: Iterable[Object], candidates: Iterable[Object]) -> list[Object]:
    """Return the `candidates` that `ancestors` own, directly or not."""
    owned: dict[str, list[Object]] = {}
    for candidate in candidates:
        for owner in owners(candidate):
            owned.setdefault(owner["uid"], []).append(candidate)
    found: dict[str, Object] = {}
    pending = [uid(each) for each in ancestors]
    while pending:
        for child in owned.pop(pending.pop(), []):
            found[uid(child)] = child
            pending.append(uid(child))
    return list(found.values())


def without_managed_fields(obj: Object) -> Object:
    return {**obj, "metadata": {key: value for key, value in obj.get("metadata", {}).items() if key != "managedFields"}}


def after_a_gap(obj: Object) -> Object:
    """Mark a write's output as a later state than the write's own, so that a wait knows that it has missed some."""
    return {**obj, AFTER_A_GAP: True}


def is_true(obj: Object, condition_type: str) -> bool:
    """Whether the latest condition of this type has the status True."""
    return (condition(obj, condition_type) or {}).get("status") == "True"


def has_succeeded(obj: Object) -> bool:
    """Whether a pod or a job of any kind has run to success."""
    return get_in(obj, "status", "phase") == "Succeeded" or is_true(obj, "Complete") or is_true(obj, "Succeeded")


def identity(obj: Object) -> Object:
    """Return only what identifies the object: its type, name, namespace and UID."""
    metadata = {key: value for key, value in obj["metadata"].items() if key in ("name", "namespace", "uid")}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": metadata}


def state(obj: Object) -> str:
    """Return the object's status in one line: its phase, conditions and counters."""
    if obj["kind"] == "Event":
        return f"{obj.get('type')} {obj.get('reason')}: {obj.get('message', '')}"
    status = obj["status"] if isinstance(obj.get("status"), dict) else {}
    parts = ["terminating"] if is_terminating(obj) else []
    parts += [status[key] for key in ("phase", "state") if isinstance(status.get(key), str)]
    if obj["kind"] != "Pod":  # A pod's five conditions say little that its phase does not.
        parts += [f"{each.get('type')}={each.get('status')}" for each in conditions(obj)]
    counters = {key: value for key, value in status.items() if type(value) is int and key != "observedGeneration"}
    parts += [f"{key}={value}" for key, value in counters.items() if value]
    parts += [f"{role}={brief(counts)}" for role, counts in (status.get("replicaStatuses") or {}).items()]
    return ", ".join(parts) or ("exists" if status else "exists, with no status")


def split_image(image: str) -> tuple[str, str]:
    """Return the full repository and the version: for `python:3`, `docker.io/library/python` and `:3`."""
    name = re.sub(r"(:[^:/@]*)?(@.*)?$", "", image, count=1)
    first, slash, rest = name.partition("/")
    if not (slash and (re.search(r"[.:]", first) or first == "localhost")):
        first, rest = DOCKER_HUB, name
    if first in (DOCKER_HUB, f"index.{DOCKER_HUB}"):
        first, rest = DOCKER_HUB, rest if "/" in rest else f"library/{rest}"
    return f"{first}/{rest}", image[len(name) :]


def epoch_seconds(timestamp: str) -> float:
    return datetime.datetime.fromisoformat(timestamp).timestamp()


def brief(value: Any, limit: int = 200) -> str:
    """Return the value as JSON, cut to `limit` characters."""
    return shortened(json.dumps(value, ensure_ascii=False, default=str), limit)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
