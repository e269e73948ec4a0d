"""Read the file of profiles, so that a mistake in one cluster affects no other."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nightrig import yamlfile
from nightrig.errors import SetupError, did_you_mean
from nightrig.profiles import validation
from nightrig.profiles.model import DEFAULT_NAME, Profile, Settings
from nightrig.yamlfile import Document

FORMAT = 1
MAX_CLUSTERS = 50

_MAX_BYTES = 2**20
_TOP_KEYS = ("clusters", "format")
_NAME = re.compile(r"[A-Za-z0-9]+([_.-][A-Za-z0-9]+)*")
_MAX_NAME = 40
_HOW_TO_WRITE = "Write `clusters:` and, indented under it, each cluster's name with its settings."


def read(path: Path) -> list[Profile]:
    """Return the profiles. Raise `SetupError` only if not even the clusters' names can be read."""
    try:
        return _profiles(yamlfile.read(path, max_bytes=_MAX_BYTES), path)
    except SetupError as error:
        if recovered := list(_read_separately(path, error)):
            return recovered
        raise


def _profiles(documents: list[Document], path: Path) -> list[Profile]:
    document = _document(documents, path)
    clusters = document.value["clusters"]
    profiles: list[Profile] = []
    for name, given in clusters.items():
        place = document.place("clusters", name)
        if name in Settings.model_fields:
            raise SetupError(f"{place}: {name} is a setting, not a cluster. Indent it under a cluster's name.")
        if isinstance(name, str) and _NAME.fullmatch(name) and len(name) <= _MAX_NAME:
            profiles.append(validation.profile(name, given, document, path.parent))
        else:
            fix = f"Use up to {_MAX_NAME} letters, digits and single '-', '_' or '.', and quote a number."
            substitute = re.sub(r"[^A-Za-z0-9]+", "-", str(name))[:_MAX_NAME].strip("-")
            problem = f"{place}: {name!r} cannot be a cluster's name. {fix}"
            profiles.append(Profile(name=f"{substitute}-misnamed".lstrip("-"), place=place, problem=problem))
    return list({each.name: each for each in profiles}.values())


def _document(documents: list[Document], path: Path) -> Document:
    if len(documents) > 1:
        raise SetupError(f"{documents[1].place()}: a second document begins here. Put all clusters in one.")
    content: Any = documents[0].value if documents else None
    if not isinstance(content, dict):
        raise SetupError(f"{path}: there are no profiles in it. {_HOW_TO_WRITE}")
    document = documents[0]
    if content.get("format", FORMAT) != FORMAT:
        raise SetupError(f"{document.place('format')}: this nightrig reads only format {FORMAT}. Upgrade it.")
    for key in content:
        if key not in _TOP_KEYS and not str(key).startswith("x-"):
            hint = did_you_mean(str(key).lower(), _TOP_KEYS)
            raise SetupError(f"{document.place(key)}: there is no key {key!r} at the top.{hint} {_HOW_TO_WRITE}")
    if not isinstance(content.get("clusters"), dict) or not content["clusters"]:
        raise SetupError(f"{document.place('clusters')}: there are no clusters. {_HOW_TO_WRITE}")
    if len(content["clusters"]) > MAX_CLUSTERS:
        raise SetupError(f"{path}: over {MAX_CLUSTERS} clusters. Split them between deployments.")
    return document


def _read_separately(path: Path, error: SetupError) -> Iterator[Profile]:
    """Yield each cluster's profile, parsed with the other clusters' lines left blank."""
    lines: list[str] = []
    with contextlib.suppress(OSError):
        lines = path.read_text("utf-8-sig", "replace").splitlines() if path.stat().st_size <= _MAX_BYTES else []
    blocks = _blocks(lines)
    if len(blocks) <= MAX_CLUSTERS:
        for name, own in blocks.items():
            others = {number for block in blocks.values() if block is not own for number in block}
            alone = "\n".join("" if number in others else line for number, line in enumerate(lines))
            found = Profile(name=name, place=f"{path}:{own[0] + 1}", problem=str(error))
            with contextlib.suppress(SetupError):
                profiles = _profiles(yamlfile.parse(alone, str(path)), path)
                found = next((each for each in profiles if each.name == name), found)
            yield found
    # Otherwise the DAGs with no suffix would run as if they had no settings.
    if blocks and DEFAULT_NAME not in blocks and any(re.match(rf"\s+\W?{DEFAULT_NAME}\b", line) for line in lines):
        yield Profile(name=DEFAULT_NAME, place=str(path), problem=str(error))


def _blocks(lines: list[str]) -> dict[str, list[int]]:
    """Return each cluster's line numbers, by indentation alone. An unclear line goes with the cluster above it."""
    blocks: dict[str, list[int]] = {}
    current: list[int] = []
    is_inside, indent = False, ""
    for number, line in enumerate(lines):
        key = re.fullmatch(rf"""( *)["']?({_NAME.pattern})["']?:(\s.*)?""", line)
        if key and not key[1] and (key[2] in _TOP_KEYS or key[2].startswith("x-")):
            is_inside, current = key[2] == "clusters", []
        elif key and is_inside and key[1] and indent in ("", key[1]) and key[2] not in Settings.model_fields:
            indent, current = key[1], blocks.setdefault(key[2], [])
        current.append(number)
    return blocks


def read_for_airflow(path: Path) -> list[Profile]:
    """Like `read`, but turn an unreadable file into a problem of `default`, whose settings it may have held."""
    try:
        return read(path)
    except SetupError as error:
        return [Profile(name=DEFAULT_NAME, place=str(path), problem=str(error))]
