"""Look up fields in the OpenAPI schemas that the cluster publishes."""

from typing import Any

from nightrig.errors import did_you_mean
from nightrig.kube.api.client import Client
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import Kind
from nightrig.kube.objects import Object

FieldPath = tuple[str, ...]
ANY = "*"  # In a path: any item of a list, or any value of a map.

_SCALARS = ("string", "integer", "number", "boolean")


class Schemas:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._by_api_version: dict[str, dict[str, Object]] = {}

    def why_unknown(self, kind: Kind, path: FieldPath) -> str:
        """Return why no object of the kind can have the field, or an empty string if one may."""
        schemas = self._fetch(kind)
        identity = {"group": kind.group, "version": kind.api_version.rpartition("/")[2], "kind": kind.name}
        node = next((s for s in schemas.values() if identity in s.get("x-kubernetes-group-version-kind", [])), {})
        for depth, key in enumerate(path):
            node = _resolve(node, schemas)
            known = node.get("properties") or {}
            if key in known:
                node = known[key]
            elif key == ANY:
                node = node.get("items") or node.get("additionalProperties") or {}
            elif isinstance(values := node.get("additionalProperties"), dict):
                node = {} if _resolve(values, schemas).get("type") in _SCALARS else values  # Such keys may have dots.
            elif _is_closed(node):
                where = f" in {'.'.join(path[:depth])}".replace(f".{ANY}", "[*]") if depth else ""
                hint = " It is a list." if node.get("type") == "array" else did_you_mean(key, known)
                return f"{kind.name} has no field {key!r}{where}.{hint}"
            else:
                break
        return ""

    def _fetch(self, kind: Kind) -> dict[str, Object]:
        """Return the schemas of the kind's API version, or none if the cluster does not give them."""
        if kind.api_version not in self._by_api_version:
            path = f"/openapi/v3/{'apis' if kind.group else 'api'}/{kind.api_version}"
            try:
                document = self._client.json("GET", path, retry_seconds=5)
            except ApiError:
                document = {}
            self._by_api_version[kind.api_version] = document.get("components", {}).get("schemas", {})
        return self._by_api_version[kind.api_version]


def _resolve(node: Any, schemas: dict[str, Object]) -> Object:
    """Follow a reference, which Kubernetes wraps in `allOf`."""
    if not isinstance(node, dict):
        return {}
    reference = node.get("$ref") or (node.get("allOf") or [{}])[0].get("$ref")
    return schemas.get(reference.rpartition("/")[2], {}) if reference else node


def _is_closed(node: Object) -> bool:
    """Whether the schema lists all the fields that a value can have."""
    if node.get("x-kubernetes-preserve-unknown-fields") or node.get("additionalProperties"):
        return False
    return bool(node.get("properties")) or node.get("type") in ("array", *_SCALARS)
