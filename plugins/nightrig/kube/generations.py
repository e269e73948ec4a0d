"""Tell whether a controller wrote a status for the object's present spec, or for an older one."""

import re
from collections.abc import Iterator
from typing import Any

from nightrig.kube.objects import Object

_KEY = re.compile(r"(last_?)?(observed|reconciled)_?generation", re.IGNORECASE)


def observed(part: Any) -> int | None:
    """Return the generation that a status or a condition says it is for. Some controllers write it as text."""
    for key, value in part.items() if isinstance(part, dict) else ():
        if _KEY.fullmatch(key) and re.fullmatch(r"-?\d{1,18}(\.0)?", str(value)):
            return int(str(value).removesuffix(".0"))
    return None


def describe_lag(obj: Object, seen: int | None) -> str:
    """Return words such as "for generation 1 of 2" if `seen` is older than the object, or else an empty string."""
    current = obj["metadata"].get("generation")
    return f"for generation {seen} of {current}" if seen is not None and current and seen < current else ""


def status_lag(obj: Object) -> str:
    """Like `describe_lag`, for the whole status. Without a generation of its own, it lags if all conditions do."""
    if (seen := observed(obj.get("status"))) is not None:
        return describe_lag(obj, seen)
    lags = [describe_lag(obj, observed(each)) for each in _conditions(obj.get("status"))]
    return lags[-1] if lags and all(lags) else ""


def without_stale_conditions(obj: Object) -> Object:
    """Return the object with the status Unknown in each condition that is for an older generation."""

    def visit(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(visit, value))
        if not isinstance(value, dict):
            return value
        if _is_condition(value) and describe_lag(obj, observed(value)):
            return {**value, "status": "Unknown", "reason": "", "message": ""}
        return {key: visit(each) for key, each in value.items()}

    return {**obj, "status": visit(obj["status"])} if "status" in obj else obj


def _is_condition(value: Any) -> bool:
    return isinstance(value, dict) and {"type", "status"} <= value.keys()


def _conditions(value: Any) -> Iterator[Object]:
    """Yield the conditions at any depth. A Gateway route, for one, has a list of them for each parent."""
    if _is_condition(value):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _conditions(each)
