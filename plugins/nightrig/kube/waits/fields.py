"""Which fields of an object a condition reads, and whether the object has them."""

from collections.abc import Iterable, Mapping
from typing import Any

from yaml.representer import Representer, SafeRepresenter

from nightrig.kube.api.schema import ANY, FieldPath
from nightrig.kube.objects import Object


def presence(obj: Object, paths: Iterable[FieldPath]) -> dict[str, bool]:
    """Return whether the object has each field, by its name as people write it."""
    return {_name(path): _has(obj, path) for path in paths if path}


def presence_in_items(found: Mapping[str, bool], lacking: str) -> dict[str, bool]:
    """Return whether each field of a list's items was in all of them. `lacking` is a key that one did not have."""
    in_items = [name for name, is_there in found.items() if is_there and "[*]" in name]
    return {f"{name} in every item": not name.endswith(f".{lacking}") for name in in_items}


def include_status(paths: Iterable[FieldPath]) -> bool:
    return any(not path or path[0] in ("status", ANY) for path in paths)


def tracked(value: Any, read: set[FieldPath], path: FieldPath = ()) -> Any:
    """Return a copy of a JSON value that adds each key that is looked up in it to `read`."""
    if isinstance(value, list):
        return [tracked(each, read, (*path, ANY)) for each in value]
    if not isinstance(value, dict):
        return value
    copy = _TrackedDict({key: tracked(each, read, (*path, key)) for key, each in value.items()})
    copy.read, copy.path = read, path
    return copy


class _TrackedDict(dict[str, Any]):
    read: set[FieldPath]
    path: FieldPath

    def __getitem__(self, key: str) -> Any:
        self.read.add((*self.path, str(key)))
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        self.read.add((*self.path, str(key)))
        return super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self.read.add((*self.path, str(key)))
        return super().get(key, default)

    def items(self) -> Any:
        if not self.path:  # A copy or a dump of the whole object has its status.
            self.read.add(())
        return super().items()


# PyYAML goes by a value's exact type, and a function may dump what it is given.
SafeRepresenter.add_representer(_TrackedDict, SafeRepresenter.represent_dict)
Representer.add_representer(_TrackedDict, Representer.represent_dict)


def _name(path: FieldPath) -> str:
    return "".join("[*]" if key == ANY else f".{key}" for key in path)


def _has(value: Any, path: FieldPath) -> bool:
    if not path:
        return value is not None
    if path[0] != ANY:
        return isinstance(value, Mapping) and _has(value.get(path[0]), path[1:])
    members = value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ()
    return any(_has(each, path[1:]) for each in members)
