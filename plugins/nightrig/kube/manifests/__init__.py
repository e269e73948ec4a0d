"""Load objects from files, a kustomization, YAML text or Python values, and validate them. None is a template."""

import itertools
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightrig import textfile, yamlfile
from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.manifests import kubectl_yaml, kustomize, templates
from nightrig.kube.objects import Object
from nightrig.redaction import REDACTED

_SUFFIXES = (".yaml", ".yml", ".json")
_MAX_FILES = 1000
_MAX_OBJECTS = 2000


@dataclass(frozen=True)
class Manifest:
    body: Object
    place: str


def load(source: Any, folders: Sequence[Path] = (), *, check_templates: bool = True) -> list[Manifest]:
    """Return the objects in `source`: a path (absolute, or in `folders`), YAML text, an object, or a list of these."""
    yamlfile.check_size(source, "inline manifest")
    found: list[Manifest] = []
    size = 0
    for each in _read(source, folders):
        if check_templates and (problem := next(templates.problems(each.body), None)):
            raise SetupError(f"{each.place}: in {objects.title(each.body)}, {problem}")
        found.append(each)
        size += len(json.dumps(each.body))
        if len(found) > _MAX_OBJECTS or size > yamlfile.MAX_TOTAL_BYTES:
            raise SetupError(
                f"{each.place}: here the manifest goes over {_MAX_OBJECTS:,} objects or {yamlfile.MAX_TOTAL_SIZE}. "
                "Share it between several tasks."
            )
    if not found:
        named = f" {source}" if isinstance(source, os.PathLike) or str(source).endswith(_SUFFIXES) else ""
        raise SetupError(
            f"The manifest{named} holds no object. Give at least one, with apiVersion, kind and metadata.name."
        )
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
        yield from _objects_in(source, "inline manifest")
    elif isinstance(source, str | os.PathLike):
        yield from _objects_at(_find_path(Path(source), folders))
    else:
        yield from _validate(source, "inline manifest")


def _objects_at(path: Path) -> Iterator[Manifest]:
    if kustomize.is_kustomization(path):
        yield from _objects_in(kustomize.build(path), f"kustomize output of {path}", yamlfile.MAX_TOTAL_VALUES)
        return
    for file in _files_in(path) if path.is_dir() else [path]:
        yield from _objects_in(textfile.read(file, yamlfile.MAX_BYTES), str(file))


def _objects_in(text: str, source: str, max_values: int = yamlfile.MAX_VALUES) -> Iterator[Manifest]:
    for value, place in kubectl_yaml.parse(text, source, max_values=max_values):
        yamlfile.check_size(value, place)
        yield from _validate(value, place)


def _find_path(path: Path, folders: Sequence[Path]) -> Path:
    candidates = [path] if path.is_absolute() or not folders else [folder / path for folder in folders]
    existing = next((each for each in candidates if each.exists()), None)
    if existing is None:
        raise SetupError(f"No manifest at {' or '.join(map(str, candidates))}. Correct the path.")
    if existing.name in kustomize.FILE_NAMES and existing.is_file():
        raise SetupError(f"{existing} is a kustomization, not an object. Give its folder, {existing.parent}.")
    return existing


def _files_in(folder: Path) -> list[Path]:
    """Return the folder's manifest files. Too many, or too large, are refused before any is read."""
    try:
        with os.scandir(folder) as entries:
            named = (Path(each) for each in entries if each.name.lower().endswith(_SUFFIXES) and each.name[0] != ".")
            files = sorted(itertools.islice(named, _MAX_FILES + 1))
        size = sum(each.stat().st_size for each in files)
    except OSError as error:
        raise SetupError(f"{error.filename}: cannot read it ({error.strerror}). Check the path.") from None
    if len(files) > _MAX_FILES or size > yamlfile.MAX_TOTAL_BYTES:
        raise SetupError(
            f"{folder}: holds over {_MAX_FILES:,} manifests or {yamlfile.MAX_TOTAL_SIZE}. Give a smaller folder."
        )
    return files


def _validate(value: Any, place: str) -> Iterator[Manifest]:
    if not isinstance(value, dict):
        raise SetupError(f"{place}: expected a Kubernetes object, with apiVersion, kind and metadata.")
    if str(value.get("kind")).endswith("List") and isinstance(value.get("items", ""), list | None):
        for item in _items(value):
            yield from _validate(item, place)
        return
    for key in ("apiVersion", "kind"):
        if not isinstance(value.get(key), str) or not value[key]:
            miscased = [each for each in value if str(each).lower() == key.lower() and each != key]
            advice = f"Write {key}, not {miscased[0]}." if miscased else "Add it."
            raise SetupError(f"{place}: the object has no {key}. {advice}")
    _check_metadata(value, place)
    try:
        text = json.dumps(value, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise SetupError(f"{place}: the object is not plain JSON ({error}). Write such values as text.") from None
    if len(text) > yamlfile.MAX_BYTES:
        raise SetupError(f"{place}: the object is over the API server's limit of 3 MiB. Make it smaller.")
    if value["kind"] == "Secret" and json.dumps(REDACTED) in text:
        raise SetupError(f"{place}: the Secret has lost its values to redaction. Give the original.")
    yield Manifest(_without_server_fields(json.loads(text)), place)


def _items(listing: Object) -> Iterator[Any]:
    """Yield a list's items. In a `PodList` and the like, the server leaves out their apiVersion and kind."""
    implied = {"apiVersion": listing.get("apiVersion"), "kind": str(listing["kind"]).removesuffix("List")}
    for item in listing["items"] or []:
        yield implied | item if isinstance(item, dict) and implied["kind"] and not implied.keys() & item else item


def _check_metadata(value: Object, place: str) -> None:
    name = objects.get_in(value, "metadata", "name") or objects.get_in(value, "metadata", "generateName")
    if not isinstance(name, str):
        raise SetupError(f"{place}: the {value['kind']} needs a metadata.name that is text. Add or quote it.")
    for field in ("labels", "annotations"):
        pairs = value["metadata"].get(field) or {}
        if not isinstance(pairs, dict) or not all(isinstance(each, str | None) for each in pairs.values()):
            raise SetupError(f"{place}: metadata.{field} must map names to text. Quote numbers, true and false.")


def _without_server_fields(body: Object) -> Object:
    """Drop what the server added, so that the output of `kubectl get -o yaml` can be applied."""
    for key in ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "selfLink"):
        body["metadata"].pop(key, None)
    for field in ("labels", "annotations"):  # The API server stores a null there as empty text.
        if pairs := body["metadata"].get(field):
            body["metadata"][field] = {key: value or "" for key, value in pairs.items()}
    return body
