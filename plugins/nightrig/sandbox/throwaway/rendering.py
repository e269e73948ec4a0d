"""An add-on's objects, as its makers wrote them."""

from collections.abc import Iterator
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.manifests import kubectl_yaml, kustomize
from nightrig.kube.objects import Object
from nightrig.sandbox import tasks
from nightrig.sandbox.addons.model import Addon
from nightrig.sandbox.packages import golang


async def render(addon: Addon, source: golang.Source) -> list[Object]:
    path = source.folder / addon.public.manifests
    if not path.exists():
        raise _unfamiliar(addon, source, f"there is no {addon.public.manifests}")
    found = [each.body for each in manifests.load(await _kustomized(addon, path) if path.is_dir() else path)]
    for kind in ("CustomResourceDefinition", "Deployment"):
        if not any(each["kind"] == kind for each in found):
            raise _unfamiliar(addon, source, f"{addon.public.manifests} has no {kind}")
    if addon.public.is_tagged_on_release and not source.is_checkout:
        for container in (container for each in found for container in containers(each)):
            if repository(container["image"]) in (addon.public.image, addon.public.staging_image):
                container["image"] = f"{addon.public.image}:{source.version}"
    return [*found, *addon.additions(source.version)]


def containers(workload: Object) -> Iterator[Object]:
    yield from objects.get_in(workload, "spec", "template", "spec", "containers") or []


def repository(image: str) -> str:
    folder, slash, name = image.partition("@")[0].rpartition("/")
    return folder + slash + name.partition(":")[0]


async def _kustomized(addon: Addon, folder: Path) -> list[Object]:
    words = kustomize.command(folder)
    if words is None:
        raise SetupError(
            f"the manifests of {addon.name} need kustomize, and neither kubectl nor kustomize is on PATH. "
            "Install kubectl; on macOS: brew install kubectl"
        )
    try:
        rendered = await tasks.run(*words)
    except tasks.CommandFailed as error:
        raise SetupError(f"{error}\nMend those manifests or, if {words[0]} is older than they, update it.") from None
    return [each.value for each in kubectl_yaml.parse(rendered, " ".join(words))]


def _unfamiliar(addon: Addon, source: golang.Source, problem: str) -> SetupError:
    return SetupError(
        f"the manifests of {addon.name} {source.version} are not laid out like those of {addon.default_version}: "
        f"{problem}. Choose a version closer to that one, or install it yourself and drop --with."
    )
