"""Turn a kubeconfig user's `as`, `as-uid`, `as-groups` and `as-user-extra` into request headers."""

import re
import urllib.parse
from collections.abc import Mapping
from typing import Any

_SAFE_IN_HEADER_NAME = "!#$&'*+^`|"


def headers(user: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return the Impersonate-* headers. A name repeats for each group and for each value of an extra."""
    extras = user.get("as-user-extra") or {}
    if not isinstance(extras, dict):
        raise ValueError("the user's as-user-extra must map each key to a list of strings")
    found = [("Impersonate-Group", each) for each in _strings(user.get("as-groups"), "as-groups")]
    for key, values in extras.items():
        name = f"Impersonate-Extra-{urllib.parse.quote(str(key), safe=_SAFE_IN_HEADER_NAME)}"
        found += [(name, each) for each in _strings(values, "as-user-extra")]
    if uid := _string(user.get("as-uid"), "as-uid"):
        found.append(("Impersonate-Uid", uid))
    if name := _string(user.get("as"), "as"):
        return [("Impersonate-User", name), *found]
    if found:
        raise ValueError("the user has as-groups, as-uid or as-user-extra but no `as`. Add the user to impersonate")
    return []


def _strings(values: Any, key: str) -> list[str]:
    if not isinstance(values, list | None):
        raise ValueError(f"the user's {key} must hold a list of strings")
    return [_string(each, key) for each in values or []]


def _string(value: Any, key: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str) or re.search(r"[\x00-\x1f\x7f]", value):
        raise ValueError(f"the user's {key} has a value that is not one line of text. Put it in quotes")
    return value
