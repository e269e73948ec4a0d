"""Learn credentials, and replace them wherever they appear."""

import base64
import binascii
import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar, cast

from nightrig.redaction import assignments, names, sealing, spellings, urls
from nightrig.redaction.structures import Rewriter
from nightrig.redaction.urls import Span

REDACTED = "<redacted>"

_SHORTEST = 6  # Hiding "1" or "true" would only garble a log.
_SHORT_TEXT = 500
_NEXT_SETTING = re.compile(r"[;,&]\w+(=|$)|&&")  # As in a connection string. A password may have it too.
_OWN_WORDS = ("nightrig", "airflow", "kubernetes")

_T = TypeVar("_T")


class Redactor:
    """Knows the credentials of one task or command. Threads may share it.

    A credential is recognised by its place, or by being equal to one that was learned from such a place.
    """

    def __init__(self) -> None:
        self.submitted: set[str] = set()  # The credentials in what the run creates, which later tasks need to know.
        self._spellings: dict[str, dict[str, bool]] = {}
        self._names: set[str] = set(_OWN_WORDS)

    @classmethod
    def from_environment(cls, *sources: Any) -> Self:
        """Return one that knows the credentials in this process's environment and in `sources`."""
        redactor = cls()
        redactor.learn([dict(os.environ, PWD=""), *sources])  # There it is the working directory.
        return redactor

    @property
    def known(self) -> list[str]:
        """The credentials that are hidden wherever they appear."""
        return self._not_in_names(self._spellings.copy())

    def learn(self, value: Any, *, is_submitted: bool = False) -> None:
        """Remember the credentials in objects, params or text, and the objects' names."""
        found: list[str] = []

        def on_credential(each: Any) -> None:
            found.extend(_with_parts(str(each)))

        def on_text(text: str) -> str:
            found.extend(_credentials_in_short(text) if len(text) < _SHORT_TEXT else _credentials_in(text))
            return text

        def on_object(obj: dict[str, Any]) -> None:
            self.keep(obj["kind"], obj["metadata"].get("name"), obj["metadata"].get("namespace"))
            if obj["kind"] == "Secret":
                found.extend(_secret_texts(obj))

        Rewriter(on_credential, on_text, on_text, self._is_credential, on_object).rewrite(value)
        self.add(found, is_submitted=is_submitted)

    def add(self, credentials: Iterable[str], *, is_submitted: bool = False) -> None:
        """Remember these texts as credentials, line by line."""
        lines = {line.strip() for each in credentials for line in each.splitlines()}
        for line in (each for each in lines if len(each) >= _SHORTEST):
            if line not in self._spellings:
                self._spellings[line] = spellings.of(line)
            if is_submitted:
                self.submitted.add(line)

    def keep(self, *given: Any) -> None:
        """Leave a credential that is part of these names alone, or a password `worker` would garble pod names."""
        self._names.update(each for each in given if isinstance(each, str))

    def hide(self, value: _T) -> _T:
        """Return a copy of a text, of JSON or of a model, with each credential replaced for good."""
        return self.replace(value, lambda _: REDACTED, prepare=functools.partial(sealing.PLACEHOLDER.sub, REDACTED))

    def replace(self, value: _T, replacement: Callable[[Any], str], prepare: Callable[[str], str] = str) -> _T:
        """Return a copy with what `replacement` gives for each credential. Texts pass through `prepare` first."""
        every = {text: is_base64 for each in self._spellings.copy().values() for text, is_base64 in each.items()}
        joined = "\n".join(["", *every, ""])
        # One search through all texts together is far quicker than one through each.
        texts = "\n".join(_texts_in(value))
        present = {each: every[each] for each in self._not_in_names(each for each in every if each in texts)}

        def in_text(text: str) -> str:
            text = prepare(text)
            spans = [*spellings.whole(text, present), *urls.passwords(text)]
            spans += [
                span for span in assignments.values(text, self._is_credential) if text[slice(*span)] not in self._names
            ]
            if every:
                spans += [*spellings.wrapped(text, every, joined), *spellings.cut(text, joined)]
            return _replace_spans(text, spans, replacement)

        is_message = isinstance(value, str)  # It may quote a Secret's manifest, but is more than one.
        rewriter = Rewriter(replacement, in_text, in_text if is_message else replacement, self._is_credential)
        return cast(_T, rewriter.rewrite(value))

    def _is_credential(self, name: str) -> bool:
        """A pod's name such as `secret-reader-0` names no credential. `db-password` does, even if an object has it."""
        return names.is_credential("-".join(name.split("-")[-2:]) if name in self._names else name)

    def _not_in_names(self, texts: Iterable[str]) -> list[str]:
        joined = "\n".join(self._names.copy())
        return [each for each in texts if each not in joined]


def _texts_in(value: Any) -> list[str]:
    found: list[str] = []

    def collect(text: str) -> str:
        found.append(text)
        return text

    Rewriter(str, collect, collect, is_credential=lambda _: False).rewrite(value)
    return found


def _secret_texts(secret: Mapping[str, Any]) -> Iterator[str]:
    """Yield the decoded values of a Secret's `data`, and the credentials inside them."""
    data = secret.get("data")
    for encoded in data.values() if isinstance(data, dict) else []:
        with contextlib.suppress(binascii.Error, ValueError):
            yield from _with_parts(base64.b64decode(str(encoded or "")).decode(errors="replace"))


def _with_parts(credential: str) -> list[str]:
    """Return a credential and those inside it, such as the password in a URL, or the token after `Bearer`."""
    scheme, _, rest = credential.partition(" ")
    return [credential, *_credentials_in(credential), *([rest] if scheme.lower() in ("bearer", "basic") else [])]


def _credentials_in(text: str) -> Iterator[str]:
    for start, end in urls.passwords(text):
        yield from urls.readings(text[start:end])
    for start, end in assignments.values(text):
        yield text[start:end]
        if names.may_be_a_credential(first := _NEXT_SETTING.split(text[start:end])[0]):
            yield first
        with contextlib.suppress(ValueError):
            yield json.loads(f'"{text[start:end]}"')


@functools.lru_cache(maxsize=10_000)
def _credentials_in_short(text: str) -> tuple[str, ...]:
    """Tasks see the same names, labels and variables again and again."""
    return tuple(_credentials_in(text))


def _replace_spans(text: str, spans: Iterable[Span], replacement: Callable[[str], str]) -> str:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    parts, position = [], 0
    for start, end in merged:
        parts += [text[position:start], replacement(text[start:end])]
        position = end
    return "".join([*parts, text[position:]])
