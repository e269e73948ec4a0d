"""Walk through JSON and models, and tell the credentials that their structure shows from other text."""

import enum
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from nightrig.redaction import names

_FLAG = re.compile(r"(--?[\w.-]+)(?:=(.*))?")
_PIN = re.compile(r"\d{4,}")  # In free text, such a number is more likely a count.
_SECRET_KIND = re.compile(r"""\bkind\\?["']?: *\\?["']?Secret\b""")
_SECRET_DATA = re.compile(r"""\b(data|stringData)\\?["']?:""")
# Tasks and runs are compared by these fields of our models, and none holds text from elsewhere.
_IDENTIFIERS = ("task_id", "check", "type", "style", "storage", "manifests", "kinds")


class _Inside(enum.Enum):
    MODEL = enum.auto()
    DATA = enum.auto()  # Params, arguments and outputs.
    OBJECT = enum.auto()  # Here a mapping under `secret` only refers to one, and keys are the API's.


@dataclass(frozen=True)
class Rewriter:
    """Copies a value, and passes its parts through these functions."""

    credential: Callable[[Any], Any]  # For a text or a number that is a credential as a whole.
    text: Callable[[str], str]  # For any other text.
    secret_manifest: Callable[[str], str]  # For the JSON or YAML of a Secret.
    is_credential: Callable[[str], bool]  # For a key.
    on_object: Callable[[dict[str, Any]], None] = lambda _: None

    def rewrite(self, value: Any) -> Any:
        return self._walk(value, _Inside.DATA, is_named=False)

    def _walk(self, value: Any, inside: _Inside, *, is_named: bool) -> Any:
        """`is_named` says that the value is under a credential-like name."""
        if isinstance(value, enum.Enum | bool):
            return value
        if (
            is_named
            and isinstance(value, str | int)
            and (_PIN.fullmatch(str(value)) or names.may_be_a_credential(str(value)))
        ):
            return self.credential(value)
        if isinstance(value, str):
            is_manifest = "Secret" in value and _SECRET_KIND.search(value) and _SECRET_DATA.search(value)
            return self.secret_manifest(value) if is_manifest and inside is not _Inside.MODEL else self.text(value)
        if isinstance(value, dict):
            return self._mapping(value, inside, is_named=is_named)
        if isinstance(value, list | tuple):
            return self._items(value, inside, is_named=is_named and inside is not _Inside.OBJECT)
        if isinstance(value, BaseModel):
            fields = {name: each for name, each in value if name not in _IDENTIFIERS}
            return value.model_copy(
                update={name: self._walk(each, _Inside.MODEL, is_named=False) for name, each in fields.items()}
            )
        return value

    def _mapping(self, mapping: dict[Any, Any], inside: _Inside, *, is_named: bool) -> dict[Any, Any]:
        is_object = isinstance(mapping.get("kind"), str) and isinstance(mapping.get("metadata"), dict)
        if is_object:
            self.on_object(mapping)
        in_object = is_object or inside is _Inside.OBJECT
        rewritten = {}
        for key, value in mapping.items():
            if mapping.get("kind") == "Secret" and key in ("data", "stringData") and isinstance(value, dict):
                rewritten[key] = {name: each and self.credential(each) for name, each in value.items()}
                continue
            # An entry of env and an operation of a JSON patch have the name beside the value.
            name = str(mapping.get("name") or mapping.get("path") or key if key == "value" else key)
            inherits = is_named and not (in_object or names.describes(name))
            rewritten[self.text(key) if isinstance(key, str) and not in_object else key] = self._walk(
                value, _Inside.OBJECT if in_object else _Inside.DATA, is_named=inherits or self.is_credential(name)
            )
        return rewritten

    def _items(self, items: list[Any] | tuple[Any, ...], inside: _Inside, *, is_named: bool) -> list[Any]:
        """In a command line, an argument has a value as a whole, spaces included."""
        rewritten, follows_flag = [], False
        for item in items:
            flag = _FLAG.fullmatch(item) if isinstance(item, str) else None
            takes_credential = bool(flag and names.is_credential(flag[1]))
            if flag and takes_credential and flag[2]:
                rewritten.append(f"{flag[1]}={self._walk(flag[2], inside, is_named=True)}")
            else:
                rewritten.append(self._walk(item, inside, is_named=is_named or (follows_flag and not flag)))
            follows_flag = takes_credential and "=" not in item
        return rewritten
