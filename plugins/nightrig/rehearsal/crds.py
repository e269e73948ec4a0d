"""The differences between two versions' CustomResourceDefinitions."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from pydantic import BaseModel

from nightrig.kube import objects
from nightrig.kube.objects import Object, get_in

What = Literal[
    "CRD added",
    "CRD removed",
    "scope changed",
    "conversion changed",
    "version added",
    "version removed",
    "storage version changed",
    "field added",
    "field removed",
    "field newly required",
    "field type changed",
    "field default changed",
    "field values restricted",
]
_HARMLESS = ("CRD added", "version added", "field added")


class CrdChange(BaseModel):
    """One difference. A version that is no longer served counts as removed."""

    crd: str
    change: What
    version: str = ""
    field: str = ""  # Such as `spec.roles[].name`. `*` stands for any key of a map.
    detail: str = ""

    @property
    def may_break(self) -> bool:
        """Whether objects or clients that worked before may be affected."""
        return self.change not in _HARMLESS


def differences(before: Iterable[Object], after: Iterable[Object]) -> list[CrdChange]:
    """Compare the CRDs among two versions' objects. Those differences that may break something come first."""
    old, new = _by_name(before), _by_name(after)
    found = [CrdChange(crd=name, change="CRD removed") for name in sorted(old.keys() - new.keys())]
    found += [CrdChange(crd=name, change="CRD added") for name in sorted(new.keys() - old.keys())]
    found += [each for name in sorted(old.keys() & new.keys()) for each in _of_crd(name, old[name], new[name])]
    return sorted(found, key=lambda each: not each.may_break)


def _by_name(found: Iterable[Object]) -> dict[str, Object]:
    return {objects.name(each): each.get("spec") or {} for each in found if each["kind"] == "CustomResourceDefinition"}


def _of_crd(name: str, old: Object, new: Object) -> Iterator[CrdChange]:
    old_settings, new_settings = _settings(old), _settings(new)
    for change, value in old_settings.items():
        if value != new_settings[change]:
            yield CrdChange(crd=name, change=change, detail=f"{value} to {new_settings[change]}")
    old_schemas, new_schemas = _served_schemas(old), _served_schemas(new)
    for version in old_schemas | new_schemas:
        if version not in new_schemas:
            yield CrdChange(crd=name, change="version removed", version=version)
        elif version not in old_schemas:
            yield CrdChange(crd=name, change="version added", version=version)
        else:
            for change, field, detail in _of_schema(old_schemas[version], new_schemas[version], ""):
                yield CrdChange(crd=name, change=change, version=version, field=field, detail=detail)


def _settings(spec: Object) -> dict[What, Any]:
    return {
        "scope changed": spec.get("scope"),
        "storage version changed": next((each["name"] for each in _versions(spec) if each.get("storage")), None),
        "conversion changed": get_in(spec, "conversion", "strategy") or "None",
    }


def _versions(spec: Object) -> list[Object]:
    return spec.get("versions") or []


def _served_schemas(spec: Object) -> dict[str, Object]:
    served = (each for each in _versions(spec) if each.get("served"))
    return {each["name"]: get_in(each, "schema", "openAPIV3Schema") or {} for each in served}


def _of_schema(old: Object, new: Object, path: str) -> Iterator[tuple[What, str, str]]:
    """Yield each change with its field and detail. A field that comes or goes stands for all the fields in it."""
    if _type(old) != _type(new):
        yield "field type changed", path, f"{_type(old)} to {_type(new)}"
        return
    if old.get("default") != new.get("default"):
        yield "field default changed", path, f"{_shown(old.get('default'))} to {_shown(new.get('default'))}"
    if restriction := _restriction(old.get("enum"), new.get("enum")):
        yield "field values restricted", path, restriction
    old_parts, new_parts = _parts(old, path), _parts(new, path)
    for name in new.get("required") or []:
        if name not in (old.get("required") or []):
            yield "field newly required", _joined(path, name), ""
    for part in sorted(old_parts | new_parts):
        if part not in new_parts:
            yield "field removed", part, ""
        elif part not in old_parts:
            yield "field added", part, ""
        else:
            yield from _of_schema(old_parts[part], new_parts[part], part)


def _parts(schema: Object, path: str) -> dict[str, Object]:
    """Return the schemas directly inside this one, by their paths."""
    parts = {_joined(path, name): each or {} for name, each in (schema.get("properties") or {}).items()}
    inner = {f"{path}[]": schema.get("items"), _joined(path, "*"): schema.get("additionalProperties")}
    return parts | {name: each for name, each in inner.items() if isinstance(each, dict)}


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _type(schema: Object) -> str:
    return "integer or string" if schema.get("x-kubernetes-int-or-string") else str(schema.get("type") or "any")


def _restriction(old: list[Any] | None, new: list[Any] | None) -> str:
    if not new:
        return ""
    if not old:
        return f"only {', '.join(map(_shown, new))}"
    dropped = [each for each in old if each not in new]
    return f"no longer {', '.join(map(_shown, dropped))}" if dropped else ""


def _shown(value: Any) -> str:
    return "none" if value is None else objects.brief(value)
