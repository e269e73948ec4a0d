"""Install add-ons on a user's throwaway cluster, from their makers' manifests and images.

It only creates objects, and never changes one that was there. Nothing here needs Linux.
"""

import asyncio
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api import access, kubeconfig
from nightrig.kube.api.access import Permission
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import DEPLOYMENT, Target
from nightrig.kube.objects import Object
from nightrig.sandbox import progress, tasks, upstream_manifests
from nightrig.sandbox.addons import Addon, installing, registry
from nightrig.sandbox.addons.readiness import Readiness
from nightrig.sandbox.api import MERGE_PATCH, Probes
from nightrig.sandbox.packages import goproxy

TIMEOUT_SECONDS = 600  # Images are pulled, perhaps over a slow connection.

_ADDON_LABEL = "nightrig.io/addon"
_READY = "nightrig.io/addon-ready"
_VERSION = "nightrig.io/addon-version"
_MAX_LISTED = 6
_DROP_WITH = "To test what is there, drop --with."
_ON = "cluster"


@dataclass(frozen=True)
class Installation:
    """One version of an add-on, as objects to create."""

    addon: Addon
    version: str
    objects: Sequence[Object]  # In the order in which to create them.
    removal_command: str  # Deletes what we created of it and, with the CRDs, all their objects.

    @property
    def first_crd(self) -> Object:
        """The first object to be created. Its annotations describe the whole installation."""
        return self.objects[0]


@dataclass(frozen=True)
class ExistingParts:
    """What a cluster already has of an add-on."""

    names: Sequence[str]
    our_version: str  # Empty unless nightrig installed them.

    def __str__(self) -> str:
        more = len(self.names) - _MAX_LISTED
        return ", ".join(self.names[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")


def install(path: Path, context: str, requests: Sequence[registry.AddonRequest]) -> None:
    """Install add-ons and wait until they work. If any of them is refused, none is installed."""
    kubectl = kubectl_for(path, context)
    try:
        asyncio.run(_install(kubeconfig.open_cluster(path, context), registry.merge_requests(requests), kubectl))
    except ApiError as error:
        raise SetupError(f"--with cannot tell what the cluster has. {error.explained()}") from None
    except OSError as error:
        raise SetupError(f"--with cannot go on: {error}\nNIGHTRIG_CACHE chooses the folder that it writes.") from None


def kubectl_for(path: Path, context: str) -> str:
    return shlex.join(["kubectl", "--kubeconfig", str(path), *(["--context", context] if context else [])])


def removal_command(kubectl: str, addon: Addon, found: Sequence[Object]) -> str:
    kinds = ",".join(sorted({each["kind"].lower() for each in found}))
    return f"{kubectl} delete {kinds} --all-namespaces -l {_ADDON_LABEL}={addon.name}"


def marked(obj: Object, addon: Addon, version: str) -> Object:
    """Return the object with the label and the annotation that say that nightrig installed it."""
    metadata = obj["metadata"]
    labels = {**(metadata.get("labels") or {}), _ADDON_LABEL: addon.name}
    annotations = {**(metadata.get("annotations") or {}), _VERSION: version}
    return {**obj, "metadata": {**metadata, "labels": labels, "annotations": annotations}}


async def _install(cluster: Cluster, requests: Sequence[registry.AddonRequest], kubectl: str) -> None:
    seconds = tasks.timeout(TIMEOUT_SECONDS)
    prepared = await tasks.gather(*(_prepare(each, kubectl) for each in requests))
    wanted = dict(zip(requests, prepared, strict=True))
    requests = [each for each in requests if not (each.is_implied and _has_any_version(cluster, wanted[each]))]
    missing = [each for each in requests if not _is_installed(cluster, wanted[each])]
    for each in missing:
        require_permissions(cluster, wanted[each].addon, wanted[each].objects, ["create"])
    for each in requests:
        _announce(wanted[each], is_missing=each in missing)
    for stage in registry.in_stages(missing):
        await tasks.gather(*(_start(cluster, wanted[each], seconds) for each in stage))


async def _prepare(request: registry.AddonRequest, kubectl: str) -> Installation:
    addon, source = registry.find(request.name), await installing.find_source(request)
    await goproxy.download(source)
    ordered = upstream_manifests.in_order(
        [*await upstream_manifests.render(addon, source), *addon.extra_objects(source.version)]
    )
    return Installation(addon, source.version, ordered, removal_command(kubectl, addon, ordered))


def require_permissions(cluster: Cluster, addon: Addon, wanted: Sequence[Object], verbs: Sequence[str]) -> None:
    needed = [
        Permission(cluster.kinds.of(each), "", objects.namespace(each), verb) for each in wanted for verb in verbs
    ]
    if rules := access.missing(cluster, needed):
        raise SetupError(
            f"installing {addon.name} takes a cluster's administrator, and this user lacks {rules[0]}. "
            "Use the kubeconfig that kind or minikube wrote."
        )


def _announce(wanted: Installation, *, is_missing: bool) -> None:
    name = f"{wanted.addon.name} {wanted.version}"
    images = ", ".join(container["image"] for container in upstream_manifests.containers(wanted.objects))
    message = f"{name} comes with the images {images}" if is_missing else f"{name} is there from an earlier run"
    progress.say(message, on=_ON)
    if extras := wanted.addon.extra_objects(wanted.version):
        progress.say(f"{name} lacks a permission as it ships; our {objects.title(extras[0])} grants it", on=_ON)


async def _start(cluster: Cluster, wanted: Installation, seconds: int) -> None:
    name = f"{wanted.addon.name} {wanted.version}"
    readiness = Readiness(Probes(cluster.client), wanted.addon, wanted.objects)
    webhooks = [each for each in wanted.objects if each["kind"].endswith("WebhookConfiguration")]
    try:
        with progress.step(f"installing {name}", "as long as its images take to pull", on=_ON):
            _create(cluster, wanted, [each for each in wanted.objects if each not in webhooks])
            await readiness.wait_for_pods(seconds)  # A webhook might keep out the very pod that serves it.
            _create(cluster, wanted, webhooks)
            await readiness.wait(seconds)
            mark = {"metadata": {"annotations": {_READY: "true"}}}
            cluster.client.request("PATCH", cluster.path_of(wanted.first_crd), body=mark, content_type=MERGE_PATCH)
    except (SetupError, ApiError) as error:
        raise SetupError(
            f"{error}\n{name} is left half installed. The same command goes on from there. "
            f"To give up, delete the cluster, or run:\n{wanted.removal_command}"
        ) from None


def _create(cluster: Cluster, wanted: Installation, bodies: Sequence[Object]) -> None:
    for body in (marked(each, wanted.addon, wanted.version) for each in bodies):
        path = cluster.kinds.of(body).path(objects.namespace(body))
        try:
            cluster.client.request("POST", path, query={"fieldManager": "nightrig"}, body=body)
        except ApiError as error:
            if error.status != 409:  # A namespace that was there, or what our last attempt created.
                raise SetupError(f"the cluster refuses {objects.title(body)}: {error}") from None


def _has_any_version(cluster: Cluster, wanted: Installation) -> bool:
    """Return whether the cluster has the add-on, from anyone. An installation of ours counts once it is complete."""
    crd = _get_live(cluster, wanted.first_crd)
    if not crd or objects.is_terminating(crd):
        return False
    return not _version(crd) or bool(objects.get_in(crd, "metadata", "annotations", _READY))


def _is_installed(cluster: Cluster, wanted: Installation) -> bool:
    """Return False if the cluster has none of the add-on, or part of this installation. Raise for any other copy."""
    crd = _get_live(cluster, wanted.first_crd)
    if crd and _version(crd) == wanted.version and not objects.is_terminating(crd):
        return bool(objects.get_in(crd, "metadata", "annotations", _READY))
    parts = existing_parts(cluster, wanted.addon, wanted.objects)
    if not parts.names:
        return False
    refusal = f"--with overwrites nothing, and this cluster already has {wanted.addon.name}, or parts of it: {parts}."
    if parts.our_version:
        raise SetupError(
            f"{refusal}\nnightrig installed them, as {parts.our_version}. {_DROP_WITH} To install {wanted.version}, "
            f"make a new cluster, or first remove them and their custom objects:\n{wanted.removal_command}"
        )
    raise SetupError(f"{refusal}\n{_DROP_WITH} To install {wanted.version}, make a new cluster.")


def existing_parts(cluster: Cluster, addon: Addon, wanted: Sequence[Object]) -> ExistingParts:
    # A namespace may be shared, and is used as it is.
    found = [each for obj in wanted if obj["kind"] != "Namespace" and (each := _get_live(cluster, obj))]
    names = list(dict.fromkeys([*map(_title, found), *_other_copies(cluster, addon)]))
    return ExistingParts(names, _version(found[0]) if found and all(map(_version, found)) else "")


def _other_copies(cluster: Cluster, addon: Addon) -> Iterator[str]:
    """Yield signs of a copy under other names, from a mirror, or of another generation."""
    yield from (f"the kind {name}" for name in addon.upstream.conflicting_kinds if cluster.kinds.served(name))
    program = addon.upstream.image.rpartition("/")[2]
    for each in cluster.iter_objects(Target(DEPLOYMENT)):
        if program in (
            objects.split_image(one["image"])[0].rpartition("/")[2] for one in upstream_manifests.containers([each])
        ):
            yield _title(each)


def _get_live(cluster: Cluster, obj: Object) -> Object | None:
    return cluster.get(cluster.kinds.of(obj), objects.namespace(obj), objects.name(obj))


def _version(obj: Object) -> str:
    return str(objects.get_in(obj, "metadata", "annotations", _VERSION) or "")


def _title(obj: Object) -> str:
    return objects.title(obj) + (f" in {objects.namespace(obj)}" if objects.namespace(obj) else "")
