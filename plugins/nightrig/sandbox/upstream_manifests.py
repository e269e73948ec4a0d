"""Render an add-on's manifests as its makers wrote them, for a cluster that pulls their images."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.manifests import kubectl_yaml, kustomize
from nightrig.kube.objects import Object
from nightrig.sandbox import tasks
from nightrig.sandbox.addons import Addon
from nightrig.sandbox.packages import golang

_ORDER = {"CustomResourceDefinition": -2, "Namespace": -1, "Deployment": 1}


async def render(addon: Addon, source: golang.Source) -> list[Object]:
    """Return the add-on's objects as its makers wrote them, with the release's image."""
    path = source.folder / addon.upstream.manifests
    if not path.exists():
        raise _layout_error(addon, source, f"there is no {addon.upstream.manifests}")
    with tempfile.TemporaryDirectory() as scratch:
        if addon.upstream.left_out:
            path = _copy_without(addon.upstream.left_out, source.folder, Path(scratch)) / addon.upstream.manifests
        found = [each.body for each in manifests.load(await _kustomize(addon, path) if path.is_dir() else path)]
    for kind in ("CustomResourceDefinition", "Deployment"):
        if not any(each["kind"] == kind for each in found):
            raise _layout_error(addon, source, f"{addon.upstream.manifests} has no {kind}")
    if addon.upstream.is_tagged_on_release and not source.is_checkout:
        untagged = [objects.split_image(each)[0] for each in (addon.upstream.image, addon.upstream.staging_image)]
        for container in containers(found):
            if objects.split_image(container["image"])[0] in untagged:
                container["image"] = f"{addon.upstream.image}:{source.version}"
    return found


def in_order(found: Sequence[Object]) -> list[Object]:
    """Return the objects in the order in which to create them."""
    return sorted(found, key=lambda each: _ORDER.get(each["kind"], 0))


def containers(found: Sequence[Object]) -> list[Object]:
    return [one for each in found for one in objects.get_in(each, "spec", "template", "spec", "containers") or []]


def _copy_without(kustomization: str, module: Path, copy: Path) -> Path:
    """Copy the module's manifests, with this kustomization emptied, and return the copy."""
    top = Path(kustomization).parts[0]
    shutil.copytree(module / top, copy / top)
    (copy / kustomization).mkdir(parents=True, exist_ok=True)
    (copy / kustomization / "kustomization.yaml").write_text("resources: []\n")
    return copy


async def _kustomize(addon: Addon, folder: Path) -> list[Object]:
    command = kustomize.command(folder)
    if command is None:
        raise SetupError(
            f"the manifests of {addon.name} need kustomize, and neither kubectl nor kustomize is on PATH. "
            "Install kubectl; on macOS: brew install kubectl"
        )
    try:
        rendered = await tasks.run(*command)
    except tasks.CommandFailed as error:
        raise SetupError(f"{error}\nFix those manifests or, if {command[0]} is older than they, update it.") from None
    return [each.value for each in kubectl_yaml.parse(rendered, " ".join(command))]


def _layout_error(addon: Addon, source: golang.Source, problem: str) -> SetupError:
    return SetupError(
        f"the manifests of {addon.name} {source.version} are not laid out like those of {addon.default_version}: "
        f"{problem}. Choose a version closer to that one, or install it yourself and drop --with."
    )
