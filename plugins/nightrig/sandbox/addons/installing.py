"""Build an add-on, install it on the sandbox, and wait until it works."""

import asyncio
import json
from collections.abc import Sequence
from pathlib import Path

from nightrig import disk, yamlfile
from nightrig.errors import SetupError
from nightrig.kube.manifests import kubectl_yaml
from nightrig.kube.objects import Object
from nightrig.sandbox import progress, tasks
from nightrig.sandbox.addons import Addon, Build, registry
from nightrig.sandbox.addons.readiness import Readiness
from nightrig.sandbox.api import Kubectl, Probes
from nightrig.sandbox.images.store import ImageStore
from nightrig.sandbox.layout import Layout
from nightrig.sandbox.node import programs
from nightrig.sandbox.packages import cache, golang

# Deleting these would take users' own objects with them.
_KEPT_KINDS = ("CustomResourceDefinition", "Namespace")
_KUSTOMIZATION = "kustomization.yaml"
_REPAIRS = {"path": "repairs.yaml"}  # The patch that corrects upstream's faults, if the overlay has one.


async def find_source(request: registry.AddonRequest) -> golang.Source:
    addon = registry.find(request.name)
    if request.checkout:
        return await asyncio.to_thread(golang.checkout, addon.module, request.checkout)
    return golang.release(addon.module, request.version or addon.default_version)


async def prepare(addon: Addon, source: golang.Source) -> tuple[Build, list[Object]]:
    """Download and build all that the add-on needs, and return its programs and its objects. It needs no cluster."""
    return await build(addon, source), await render(addon, source)


async def build(addon: Addon, source: golang.Source) -> Build:
    folder, *_ = await tasks.gather(
        golang.build(source, addon.programs, addon.build_cost),
        programs.KUBERNETES.ensure(),
        *(environment.ensure() for environment in addon.environments),
    )
    return Build(source.version, folder)


async def render(addon: Addon, source: golang.Source, *, as_shipped: bool = False) -> list[Object]:
    """Return the add-on's objects for the sandbox. `as_shipped` leaves out our repairs and the extra permission."""
    overlay = {file.name: file.read_text().replace("${tag}", source.version) for file in addon.overlay.glob("*.yaml")}
    if as_shipped:
        kustomization = yamlfile.parse(overlay[_KUSTOMIZATION], _KUSTOMIZATION)[0].value
        patches = [each for each in kustomization.get("patches", []) if each != _REPAIRS]
        overlay[_KUSTOMIZATION] = json.dumps({**kustomization, "patches": patches})
    extras = [] if as_shipped else addon.extra_objects(source.version)

    async def fill(draft: Path) -> None:
        for name, text in overlay.items():
            (draft / name).write_text(text)
        (draft / "upstream").symlink_to(source.folder)
        problem = f"the manifests of {addon.name} {source.version} are not laid out like those of "
        with tasks.explain_failure(f"{problem}{addon.default_version}: ", "Choose a version closer to that one."):
            rendered = await tasks.run(programs.kubectl(), "kustomize", "--load-restrictor=LoadRestrictionsNone", draft)
        (draft / "upstream").unlink()
        objects = [each.value for each in kubectl_yaml.parse(rendered, addon.name)]
        (draft / "objects.json").write_text(json.dumps([*objects, *extras]))

    folder = await cache.ensure(cache.entry(f"manifests/{addon.name}-{source.version}", overlay), fill)
    return list(json.loads((folder / "objects.json").read_text()))


def installed(layout: Layout, name: str) -> dict[str, str]:
    """Return the add-on's `version` and `source` folder, or an empty dict if it is not installed."""
    try:
        return dict(json.loads((layout.addons / f"{name}.json").read_text()))
    except FileNotFoundError:
        return {}


async def install_all(layout: Layout, requests: Sequence[registry.AddonRequest]) -> None:
    """Install add-ons concurrently, except that one which integrates with others comes after them."""
    for stage in registry.in_stages(requests):
        changes = await tasks.gather(*(_install(layout, each) for each in stage))
        new = {each.name for each, is_new in zip(stage, changes, strict=True) if is_new}
        for addon in registry.ADDONS.values():
            if new.intersection(addon.integrates_with):
                await _restart_if_installed(layout, addon)


async def _install(layout: Layout, request: registry.AddonRequest) -> bool:
    """Install one add-on. Return False if it was there already."""
    addon, source = registry.find(request.name), await find_source(request)
    is_explicit = bool(request.version or request.checkout)

    def is_present() -> bool:
        # A broken add-on is not repaired: finding faults is the scenarios' job.
        present = installed(layout, addon.name)
        return bool(present) and (present["version"] == source.version or not is_explicit)

    if is_present():
        return False
    built, objects = await prepare(addon, source)
    async with tasks.locked(layout.locks / f"addon-{addon.name}"):
        if is_present():
            return False
        kubectl, probes = Kubectl(layout), Probes.for_sandbox(layout)
        if any(each["kind"] == "APIService" for each in objects):
            await _require_aggregation_layer(probes, addon)
        with progress.step(f"starting {addon.name} {source.version}"):
            record, applied = layout.addons / f"{addon.name}.json", layout.addons / f"{addon.name}.objects"
            record.unlink(missing_ok=True)
            if applied.exists():  # Another version, or an attempt that failed.
                await _remove(kubectl, addon, json.loads(applied.read_text()))
            disk.write(applied, json.dumps(objects).encode())
            await ImageStore(layout).import_stand_ins(addon.images(built))
            await kubectl.apply(objects)
            await Readiness(probes, addon, objects).wait(tasks.timeout())
            layout.new_kinds.touch()
            disk.write(record, json.dumps({"version": source.version, "source": str(source.folder)}).encode())
    return True


async def _require_aggregation_layer(probes: Probes, addon: Addon) -> None:
    """Refuse a cluster without it. The add-on's APIServices would never answer, and no namespace could be deleted."""
    published = await probes.get("/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication")
    if published and "requestheader-client-ca-file" not in published.get("data", {}):
        raise SetupError(
            f"{addon.name} needs the aggregation layer, and an earlier nightrig started this sandbox without it. "
            "Run `nightrig sandbox down`, and then this command again."
        )


async def _restart_if_installed(layout: Layout, addon: Addon) -> None:
    """Restart the add-on's Deployments, which would otherwise take minutes to notice a new kind."""
    async with tasks.locked(layout.locks / f"addon-{addon.name}"):
        if not installed(layout, addon.name):
            return
        with progress.step(f"restarting {addon.name}"):
            kubectl, deployments = Kubectl(layout), ("deployment", f"--namespace={addon.namespace}")
            await kubectl.run("rollout", "restart", *deployments)
            await kubectl.run("rollout", "status", *deployments, f"--timeout={tasks.timeout()}s")
            objects = json.loads((layout.addons / f"{addon.name}.objects").read_text())
            await Readiness(Probes.for_sandbox(layout), addon, objects).wait(tasks.timeout())


async def _remove(kubectl: Kubectl, addon: Addon, objects: list[Object]) -> None:
    removable = [each for each in objects if each["kind"] not in _KEPT_KINDS]
    await kubectl.delete(removable, "--cascade=foreground", f"--timeout={tasks.timeout()}s")
    # The next controller would wait for the last one's lease to run out.
    await kubectl.run("delete", "leases", "--all", f"--namespace={addon.namespace}")
