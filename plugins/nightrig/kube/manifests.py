"""Turn a file, YAML text or inline objects into a checked list of objects. Nothing here is a template."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.objects import Object

_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Manifest:
    body: Object
    place: str


def load(source: Any, folders: Sequence[Path] = ()) -> list[Manifest]:
    """`source` is a path (absolute, or under one of `folders`), YAML text, an object, or a list of these."""
    found = list(_read(source, folders))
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
        for document in yamlfile.parse(source, "inline manifest"):
            yield from _checked(document.value, document.place())
    elif isinstance(source, str | os.PathLike):
        for path in _files(Path(source), folders):
            for document in yamlfile.read(path):
                yield from _checked(document.value, document.place())
    else:
        yield from _checked(source, "inline manifest")


def _files(path: Path, folders: Sequence[Path]) -> list[Path]:
    candidates = [path] if path.is_absolute() or not folders else [folder / path for folder in folders]
    existing = next((each for each in candidates if each.exists()), None)
    if existing is None:
        raise SetupError(f"No manifest at {' or '.join(map(str, candidates))}. Correct the path.")
    if not existing.is_dir():
        return [existing]
    return sorted(each for each in existing.iterdir() if each.suffix.lower() in _SUFFIXES and each.name[0] != ".")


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
    except (TypeError, ValueError, RecursionError) as error:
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
