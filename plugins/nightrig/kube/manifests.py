"""Turn a file, YAML text or inline objects into a checked list of objects. Nothing here is a template."""

import itertools
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.kube import expansion, objects
from nightrig.kube.objects import Object

_SUFFIXES = (".yaml", ".yml", ".json")
_MAX_FILES = 1000
_MAX_OBJECTS = 2000


@dataclass(frozen=True)
class Manifest:
    body: Object
    place: str


def load(source: Any, folders: Sequence[Path] = ()) -> list[Manifest]:
    """`source` is a path (absolute, or under one of `folders`), YAML text, an object, or a list of these."""
    expansion.insist_on_bounds(source, "inline manifest")
    found: list[Manifest] = []
    size = 0
    for each in _read(source, folders):
        found.append(each)
        size += len(json.dumps(each.body))
        if len(found) > _MAX_OBJECTS or size > expansion.MAX_BYTES:
            raise SetupError(
                f"{each.place}: here the manifest goes over {_MAX_OBJECTS:,} objects or {expansion.LIMIT}. "
                "Share it between several tasks."
            )
    if not found:
        raise SetupError("The manifest holds no object. Give at least one, with apiVersion, kind and metadata.name.")
    seen: dict[tuple[str, ...], str] = {}
    for each in found:
        key = (objects.group_kind(each.body), objects.namespace(each.body), objects.name(each.body))
        if objects.name(each.body) and key in seen:
            raise SetupError(f"{each.place}: {objects.title(each.body)} is also defined at {seen[key]}. Rename one.")
        seen[key] = each.place
    return found


def _read(source: Any, folders: Sequence[Path]) -> Iterator[Manifest]:
    if isinstance(source, list | tuple):
        for each in source:
            yield from _read(each, folders)
    elif isinstance(source, str) and ("\n" in source or source.lstrip().startswith("{")):
        if len(source) > yamlfile.MAX_BYTES:
            raise SetupError("inline manifest: larger than the limit of 3 MiB. Split it into a list of texts.")
        yield from _objects_in(yamlfile.parse(source, "inline manifest", max_values=yamlfile.MAX_VALUES))
    elif isinstance(source, str | os.PathLike):
        for path in _files(Path(source), folders):
            yield from _objects_in(yamlfile.read(path, max_values=yamlfile.MAX_VALUES))
    else:
        yield from _checked(source, "inline manifest")


def _objects_in(documents: Sequence[yamlfile.Document]) -> Iterator[Manifest]:
    for document in documents:
        expansion.insist_on_bounds(document.value, document.place())
        yield from _checked(document.value, document.place())


def _files(path: Path, folders: Sequence[Path]) -> list[Path]:
    candidates = [path] if path.is_absolute() or not folders else [folder / path for folder in folders]
    existing = next((each for each in candidates if each.exists()), None)
    if existing is None:
        raise SetupError(f"No manifest at {' or '.join(map(str, candidates))}. Correct the path.")
    return _files_in(existing) if existing.is_dir() else [existing]


def _files_in(folder: Path) -> list[Path]:
    """Too many are refused before one is read."""
    try:
        with os.scandir(folder) as entries:
            named = (Path(each) for each in entries if each.name.lower().endswith(_SUFFIXES) and each.name[0] != ".")
            files = sorted(itertools.islice(named, _MAX_FILES + 1))
        size = sum(each.stat().st_size for each in files)
    except OSError as error:
        raise SetupError(f"{error.filename}: cannot read it ({error.strerror}). Check the path.") from None
    if len(files) > _MAX_FILES or size > expansion.MAX_BYTES:
        raise SetupError(f"{folder}: holds over {_MAX_FILES:,} manifests or {expansion.LIMIT}. Give a smaller folder.")
    return files


def _checked(value: Any, place: str) -> Iterator[Manifest]:
    if not isinstance(value, dict):
        raise SetupError(f"{place}: expected a Kubernetes object, with apiVersion, kind and metadata.")
    if str(value.get("kind")).endswith("List") and isinstance(value.get("items"), list):
        for item in value["items"]:
            yield from _checked(item, place)
        return
    for key in ("apiVersion", "kind"):
        if not isinstance(value.get(key), str) or not value[key]:
            miscased = [each for each in value if str(each).lower() == key.lower() and each != key]
            cure = f"Write {key}, not {miscased[0]}." if miscased else "Add it."
            raise SetupError(f"{place}: the object has no {key}. {cure}")
    _check_metadata(value, place)
    try:
        text = json.dumps(value, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise SetupError(f"{place}: the object is not plain JSON ({error}). Write such values as text.") from None
    if len(text) > yamlfile.MAX_BYTES:
        raise SetupError(f"{place}: the object is over the API server's limit of 3 MiB. Make it smaller.")
    if value["kind"] == "Secret" and json.dumps(objects.REDACTED) in text:
        raise SetupError(f"{place}: the Secret has lost its values in XCom. Give it to the ApplyOperator directly.")
    yield Manifest(_as_new(json.loads(text)), place)


def _check_metadata(value: Object, place: str) -> None:
    name = objects.dig(value, "metadata", "name") or objects.dig(value, "metadata", "generateName")
    if not isinstance(name, str):
        raise SetupError(f"{place}: the {value['kind']} needs a metadata.name that is text. Add or quote it.")
    for field in ("labels", "annotations"):
        pairs = value["metadata"].get(field) or {}
        if not isinstance(pairs, dict) or not all(isinstance(each, str) for each in pairs.values()):
            raise SetupError(f"{place}: metadata.{field} must map names to text. Quote numbers, true and false.")


def _as_new(body: Object) -> Object:
    """Drop what the server added, so that the output of `kubectl get -o yaml` can be applied."""
    for key in ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "selfLink"):
        body["metadata"].pop(key, None)
    return body
