"""Formats of params that nightrig checks in place of Airflow, which would answer with a dump of the schema.

A param names one with `format=`. Airflow passes over a format that it does not know.
"""

import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from nightrig.kube import objects

NAMESPACE, OBJECT_NAME, IMAGE = "nightrig-namespace", "nightrig-object-name", "nightrig-image"
SECONDS, TEXT_VALUES, CLAIMS = "nightrig-seconds", "nightrig-text-values", "nightrig-claims"
RESOURCE = "nightrig-resource"

_MAX_SECONDS = 24 * 3600


def problem(schema: Mapping[str, Any], value: Any) -> str:
    """Return why the value does not fit the schema's format, with the cure, or "". Its type must be right."""
    check = _CHECKS.get(schema.get("format", ""))
    return check(value) if check and value is not None else ""


def _name(value: str, *, what: str, signs: str, longest: int) -> str:
    form = re.compile(rf"([a-z0-9]([a-z0-9{signs}]{{0,{longest - 2}}}[a-z0-9])?)?")
    if form.fullmatch(value):
        return ""
    if form.fullmatch(value.lower()):
        return f"{value!r} has a capital letter, which the name of {what} cannot have; write {value.lower()!r}."
    return (
        f"{value!r:.100} cannot be the name of {what}; use up to {longest} lower-case letters, digits and "
        f"{' or '.join(map(repr, signs))}, with a letter or a digit at each end."
    )


def _image(value: str) -> str:
    if not value or re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.:/@-]*", value):
        return ""
    return f"{value!r:.100} is not the name of an image; write one without spaces or quotes, such as python:3.12."


def _resource(value: str) -> str:
    if re.fullmatch(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?/[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?", value):
        return ""
    return f"{value!r:.100} is not the name of an extended resource; write one with its domain, such as nvidia.com/gpu."


def _seconds(value: float) -> str:
    if 0 < value <= _MAX_SECONDS:
        return ""
    return f"{value} is out of range; give seconds above 0 and up to {_MAX_SECONDS} (a day), or leave it empty."


def _text_values(value: Mapping[str, Any]) -> str:
    wrong = [key for key, each in value.items() if not isinstance(each, str)]
    return f"the value of {objects.shortened(wrong[0], 100)!r} is not text; put it in double quotes." if wrong else ""


def _object_name(value: str) -> str:
    return _name(value, what="an object", signs=".-", longest=253)


def _claims(value: Mapping[str, Any]) -> str:
    return _text_values(value) or next(filter(None, map(_object_name, value.values())), "")


_CHECKS: Mapping[str, Callable[[Any], str]] = MappingProxyType(
    {
        NAMESPACE: lambda value: _name(value, what="a namespace", signs="-", longest=63),
        OBJECT_NAME: _object_name,
        IMAGE: _image,
        RESOURCE: _resource,
        SECONDS: _seconds,
        TEXT_VALUES: _text_values,
        CLAIMS: _claims,
    }
)
