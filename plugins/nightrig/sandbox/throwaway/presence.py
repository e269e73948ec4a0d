"""What a cluster already has of an add-on, and the marks by which we know an installation of our own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.kinds import DEPLOYMENT, Target
from nightrig.kube.objects import Object
from nightrig.sandbox.addons.model import Addon
from nightrig.sandbox.throwaway import rendering

ADDON_LABEL = "nightrig.io/addon"
READY = "nightrig.io/addon-ready"
_VERSION = "nightrig.io/addon-version"
_LISTED = 6
_WAY_ROUND = "To test what is there, drop --with."


@dataclass(frozen=True)
class Installation:
    addon: Addon
    version: str
    objects: Sequence[Object]  # In the order in which to create them.

    @property
    def anchor(self) -> Object:
        """A CRD, and the first object to be created. Its marks speak for the whole installation."""
        return self.objects[0]

    def marked(self, obj: Object) -> Object:
        metadata = obj["metadata"]
        labels = {**(metadata.get("labels") or {}), ADDON_LABEL: self.addon.name}
        annotations = {**(metadata.get("annotations") or {}), _VERSION: self.version}
        return {**obj, "metadata": {**metadata, "labels": labels, "annotations": annotations}}

    def removal(self, kubectl: str) -> str:
        """The command that deletes what we created of it, and with the CRDs all their objects."""
        kinds = {each["kind"].lower() for each in self.objects}
        return f"{kubectl} delete {','.join(sorted(kinds))} --all-namespaces -l {ADDON_LABEL}={self.addon.name}"


def is_finished(cluster: Cluster, wanted: Installation, kubectl: str) -> bool:
    """False if the cluster has none of it, or half of this very installation. Anything else is refused."""
    anchor = _stored(cluster, wanted.anchor)
    if anchor and _version(anchor) == wanted.version and not objects.is_terminating(anchor):
        return bool(objects.get_in(anchor, "metadata", "annotations", READY))
    # A namespace may be shared, and is used as it is.
    there = [each for obj in wanted.objects if obj["kind"] != "Namespace" and (each := _stored(cluster, obj))]
    names = list(dict.fromkeys([*map(_title, there), *_other_signs(cluster, wanted.addon)]))
    if not names:
        return False
    listed = ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")
    refusal = f"--with overwrites nothing, and this cluster already has {wanted.addon.name}, or parts of it: {listed}."
    if there and all(map(_version, there)):
        raise SetupError(
            f"{refusal}\nnightrig installed them, as {_version(there[0])}. {_WAY_ROUND} To install {wanted.version}, "
            f"make a new cluster, or first remove them and their custom objects:\n{wanted.removal(kubectl)}"
        )
    raise SetupError(f"{refusal}\n{_WAY_ROUND} To install {wanted.version}, make a new cluster.")


def _other_signs(cluster: Cluster, addon: Addon) -> Iterator[str]:
    """Of a copy under other names, from a mirror, or of another generation."""
    yield from (f"the kind {name}" for name in addon.public.rivals if cluster.kinds.served(name))
    program = addon.public.image.rpartition("/")[2]
    for each in cluster.iter_objects(Target(DEPLOYMENT)):
        if program in (rendering.repository(one["image"]).rpartition("/")[2] for one in rendering.containers(each)):
            yield _title(each)


def _stored(cluster: Cluster, obj: Object) -> Object | None:
    return cluster.get(cluster.kinds.of(obj), objects.namespace(obj), objects.name(obj))


def _version(obj: Object) -> str:
    return str(objects.get_in(obj, "metadata", "annotations", _VERSION) or "")


def _title(obj: Object) -> str:
    return objects.title(obj) + (f" in {objects.namespace(obj)}" if objects.namespace(obj) else "")
