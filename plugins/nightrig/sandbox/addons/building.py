"""Everything that an add-on needs before there is a cluster: programs, environments and rendered manifests."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.kube.manifests import kubectl_yaml
from nightrig.sandbox import tasks
from nightrig.sandbox.addons import registry
from nightrig.sandbox.addons.model import Addon, Build
from nightrig.sandbox.node import programs
from nightrig.sandbox.packages import cache, golang


@dataclass(frozen=True)
class Prepared:
    addon: Addon
    source: golang.Source
    build: Build
    objects_file: Path


async def source_of(request: registry.AddonRequest) -> golang.Source:
    addon = registry.find(request.name)
    if request.checkout:
        return await asyncio.to_thread(golang.checkout, addon.module, request.checkout)
    return golang.release(addon.module, request.version or addon.default_version)


async def prepare(addon: Addon, source: golang.Source) -> Prepared:
    folder, *_ = await tasks.together(
        golang.build(source, addon.programs, addon.build_cost),
        programs.KUBERNETES.ensure(),
        *(environment.ensure() for environment in addon.environments),
    )
    return Prepared(addon, source, Build(source.version, folder), await _render(addon, source))


async def _render(addon: Addon, source: golang.Source) -> Path:
    overlay = {file.name: file.read_text().replace("${tag}", source.version) for file in addon.overlay.glob("*.yaml")}

    async def build(draft: Path) -> None:
        for name, text in overlay.items():
            (draft / name).write_text(text)
        (draft / "upstream").symlink_to(source.folder)
        try:
            rendered = await tasks.run(programs.kubectl(), "kustomize", "--load-restrictor=LoadRestrictionsNone", draft)
        except tasks.CommandFailed as error:
            raise SetupError(
                f"the manifests of {addon.name} {source.version} are not laid out like those of "
                f"{addon.default_version}: {error.output}\nChoose a version closer to that one."
            ) from error
        (draft / "upstream").unlink()
        objects = [
            *(each.value for each in kubectl_yaml.parse(rendered, addon.name)),
            *addon.additions(source.version),
        ]
        (draft / "objects.json").write_text(json.dumps(objects))

    folder = await cache.ensure(cache.entry(f"manifests/{addon.name}-{source.version}", overlay), build)
    return folder / "objects.json"
