"""Validate the labels and annotations of the templates inside an object.

The API server sees these only when a controller creates something from them, and that controller then tries for ever.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from nightrig.kube import objects
from nightrig.kube.objects import Object

_WORD = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_NAME = re.compile(rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_WORD}")
_VALUE = re.compile(f"({_WORD})?")
_PLACEHOLDER = re.compile(r"\$[{(]|\{\{")  # A controller fills it in.
_TEMPLATE_KEY = re.compile(r"templates?$", re.IGNORECASE)
_RULE = "up to 63 letters, digits, '-', '_' and '.', with a letter or a digit at each end"


def problems(body: Object) -> Iterator[str]:
    """Yield what is wrong, each with its field and the fix."""
    for path, template in _templates(body, "", ""):
        for field in (("metadata", "labels"), ("metadata", "annotations"), ("spec", "nodeSelector")):
            pairs = objects.get_in(template, *field)
            if isinstance(pairs, dict):
                found = annotation_problems(pairs) if "annotations" in field else label_problems(pairs)
                yield from (f"{path}.{'.'.join(field)} {each}" for each in found)


def annotation_problems(annotations: Object) -> Iterator[str]:
    yield from _name_problems(name for name in annotations if not _NAME.fullmatch(name.lower()))
    yield from _type_problems(annotations)


def label_problems(labels: Object) -> Iterator[str]:
    yield from _name_problems(name for name in labels if not _NAME.fullmatch(name))
    yield from _type_problems(labels)
    for name, value in labels.items():
        if isinstance(value, str) and not (_VALUE.fullmatch(value) or _PLACEHOLDER.search(value)):
            yield f"has a value for {name!r} that Kubernetes refuses. Use {_RULE}."


def _name_problems(invalid: Iterable[str]) -> Iterator[str]:
    for name in invalid:
        if not _PLACEHOLDER.search(name):
            shown = repr(objects.shortened(name, 100))
            yield f"has the name {shown}, which Kubernetes refuses. Use {_RULE}. A prefix like example.com/ is allowed."


def _type_problems(pairs: Object) -> Iterator[str]:
    for name, value in pairs.items():
        if not isinstance(value, str | None):
            yield f"has a value for {name!r} that is not text. Put it in quotes."


def _templates(value: Any, path: str, key: str) -> Iterator[tuple[str, Object]]:
    """Yield each template and each wrapped object, with its path."""
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from _templates(each, f"{path}[{index}]", key)
    elif isinstance(value, dict):
        if path and "spec" in value and (_TEMPLATE_KEY.search(key) or {"apiVersion", "kind"} <= value.keys()):
            yield path, value
        for name, each in value.items():
            yield from _templates(each, f"{path}.{name}".lstrip("."), name)
