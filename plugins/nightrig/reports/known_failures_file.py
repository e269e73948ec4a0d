"""Read the lists of known failures: the one that `NIGHTRIG_KNOWN_FAILURES` names, and the sandbox's own."""

import datetime
from pathlib import Path
from typing import Any

from nightrig import yamlfile
from nightrig.errors import SetupError, did_you_mean
from nightrig.reports.record import KnownFailure
from nightrig.settings import Settings

CONNECTION_EXTRA = "nightrig_known_failures"  # In the sandbox's connection, it names the sandbox's list.

_FORM = "Write a list of {scenario, check, reason, until}, each with an optional subject."


def read() -> list[KnownFailure]:
    """Return the user's entries, or none if the setting is empty. One bad entry refuses the whole file."""
    if not (path := Settings().known_failures):
        return []
    try:
        return read_file(path)
    except SetupError as error:
        raise SetupError(f"NIGHTRIG_KNOWN_FAILURES: {error}") from None


def read_file(path: Path) -> list[KnownFailure]:
    return [entry for document in yamlfile.read(path) for entry in _entries(document)]


def of_sandbox(kubeconfig: Path) -> Path:
    """Return where a sandbox lists the failures of its add-ons."""
    return kubeconfig.with_name("known-failures.json")


def _entries(document: yamlfile.Document) -> list[KnownFailure]:
    if not isinstance(document.value, list):
        raise SetupError(f"{document.place()}: not a list. {_FORM}")
    return [_entry(document, index, fields) for index, fields in enumerate(document.value)]


def _entry(document: yamlfile.Document, index: int, fields: Any) -> KnownFailure:
    if not isinstance(fields, dict):
        raise SetupError(f"{document.place(index)}: not an entry. {_FORM}")
    texts = {}
    for key, value in fields.items():
        place = document.place(index, key)
        if key not in KnownFailure.model_fields:
            hint = did_you_mean(str(key).lower(), KnownFailure.model_fields)
            raise SetupError(f"{place}: there is no key {key!r}.{hint} {_FORM}")
        if isinstance(value, bool | list | dict):
            raise SetupError(f"{place}: {key} must be one text. Quote it, or write one entry for each value.")
        texts[key] = "" if value is None else " ".join(str(value).split())
    for key, field in KnownFailure.model_fields.items():
        if field.is_required() and not texts.get(key):
            raise SetupError(f"{document.place(index)}: the entry has no {key}. {_FORM}")
    try:
        until = datetime.datetime.fromisoformat(texts["until"]).date()
    except ValueError:
        place = document.place(index, "until")
        raise SetupError(f"{place}: until is {texts['until']!r}. Write a date as year-month-day: 2027-01-31.") from None
    return KnownFailure.model_validate(texts | {"until": until})
