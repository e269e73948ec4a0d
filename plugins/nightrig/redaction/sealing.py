"""Placeholders that hold a credential in encrypted form, so that a later task of the run can restore it."""

import base64
import functools
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from nightrig.errors import SetupError

PLACEHOLDER = re.compile(r"<redacted:([0-9a-f]{8}):([\w=-]{24,})>")


class Sealer:
    """`find_key` returns the key with an id or, given none, the one to seal with. A key is `ID:` and 64 hex digits."""

    def __init__(self, find_key: Callable[[str], str]) -> None:
        self._find_key = functools.cache(find_key)

    @property
    def key(self) -> str:
        return self._find_key("")

    def seal(self, value: Any) -> str:
        """Return the placeholder for a JSON value. Equal values get equal ones, so outputs can still be compared."""
        sealed = _cipher(self.key).encrypt(json.dumps(value).encode(), None)
        return f"<redacted:{self.key.partition(':')[0]}:{base64.urlsafe_b64encode(sealed).decode()}>"

    def unseal(self, value: Any, on_credential: Callable[[Any], object] = lambda _: None) -> Any:
        """Return the value with every placeholder restored. One that has none is returned itself."""
        if isinstance(value, str):
            return self._unseal_text(value, on_credential) if "<redacted:" in value else value
        if isinstance(value, dict):
            pairs = list(value.items())
            unsealed = self.unseal(pairs, on_credential)
            return value if unsealed is pairs else dict(unsealed)
        if isinstance(value, Sequence) and not isinstance(value, bytes | range):  # Mapped outputs are not lists.
            items = list(value)
            restored = [self.unseal(each, on_credential) for each in items]
            return value if all(old is new for old, new in zip(items, restored, strict=True)) else restored
        return value

    def _unseal_text(self, text: str, on_credential: Callable[[Any], object]) -> Any:
        def restore(placeholder: re.Match[str]) -> Any:
            credential = self._open(*placeholder.groups())
            on_credential(credential)
            return credential

        if whole := PLACEHOLDER.fullmatch(text):
            return restore(whole)
        return PLACEHOLDER.sub(lambda each: str(restore(each)), text)

    def _open(self, key_id: str, sealed: str) -> Any:
        from cryptography.exceptions import InvalidTag

        try:
            return json.loads(_cipher(self._find_key(key_id)).decrypt(base64.urlsafe_b64decode(sealed), None))
        except (InvalidTag, ValueError):
            raise SetupError(
                "An input has a redacted value that cannot be restored: it was altered, it is from another run, or "
                "its key is gone from Airflow's Variables. Clear the task that it came from, or start a new run."
            ) from None


def _cipher(key: str) -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV  # Parsing a DAG should not pay for it.

    return AESSIV(bytes.fromhex(key.partition(":")[2]))
