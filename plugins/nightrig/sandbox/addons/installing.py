"""Put an add-on on the running cluster and wait until it works."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from nightrig import disk
from nightrig.errors import SetupError
from nightrig.sandbox import progress, tasks
from nightrig.sandbox.addons import building, registry
from nightrig.sandbox.addons.model import Addon
from nightrig.sandbox.addons.readiness import Readiness
from nightrig.sandbox.api import Api, Object
from nightrig.sandbox.images.store import Store
from nightrig.sandbox.layout import Layout

# Deleting these would take users' own objects with them.
_KEPT_KINDS = ("CustomResourceDefinition", "Namespace")


@dataclass(frozen=True)
class Installed:
    version: str
    source: str


def installed(layout: Layout, name: str) -> Installed | None:
    try:
        return Installed(**json.loads((layout.addons / f"{name}.json").read_text()))
    except FileNotFoundError:
        return None


async def install_all(layout: Layout, requests: Sequence[registry.AddonRequest]) -> None:
    """Side by side, except that an add-on which integrates with others comes after them."""
    late = [each for each in requests if registry.find(each.name).integrates_with]
    for stage in ([each for each in requests if each not in late], late):
        changes = await tasks.together(*(install(layout, each) for each in stage))
        new = {each.name for each, is_new in zip(stage, changes, strict=True) if is_new}
        for addon in registry.ADDONS.values():
            if new.intersection(addon.integrates_with):
                await _restart_if_installed(layout, addon)


async def install(layout: Layout, request: registry.AddonRequest) -> bool:
    """Return False if it was there already."""
    addon, api = registry.find(request.name), Api(layout)
    source = await building.source_of(request)
    is_explicit = bool(request.version or request.checkout)

    def is_met() -> bool:
        """What is there stays as it is, working or not: finding faults is the scenarios' job."""
        present = installed(layout, addon.name)
        return present is not None and (present.version == source.version or not is_explicit)

    if is_met():
        return False
    prepared = await building.prepare(addon, source)
    async with tasks.locked(layout.locks / f"addon-{addon.name}"):
        if is_met():
            return False
        objects = prepared.objects_file.read_text()
        if any(each["kind"] == "APIService" for each in json.loads(objects)):
            await _require_aggregation_layer(api, addon)
        with progress.step(f"starting {addon.name} {source.version}"):
            record, applied = layout.addons / f"{addon.name}.json", layout.addons / f"{addon.name}.objects"
            layout.addons.mkdir(exist_ok=True)
            record.unlink(missing_ok=True)
            if applied.exists():  # Another version, or an attempt that failed.
                await _remove(api, addon, json.loads(applied.read_text()))
            applied.write_text(objects)
            await Store(layout).add_ours(addon.images(prepared.build))
            await api.apply(json.loads(objects))
            await Readiness(api, addon, json.loads(objects)).wait(tasks.patience())
            layout.new_kinds.touch()
            disk.write(record, json.dumps({"version": source.version, "source": str(source.folder)}).encode())
    return True


async def _require_aggregation_layer(api: Api, addon: Addon) -> None:
    """Without it the add-on's APIServices would never answer, and no namespace could be deleted."""
    published = await api.get("/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication")
    if published and "requestheader-client-ca-file" not in published.get("data", {}):
        raise SetupError(
            f"{addon.name} needs the aggregation layer, and an earlier nightrig started this sandbox without it. "
            "Run `nightrig sandbox down`, and then this command again."
        )


async def _restart_if_installed(layout: Layout, addon: Addon) -> None:
    """Left alone, it would take minutes to notice a new kind."""
    async with tasks.locked(layout.locks / f"addon-{addon.name}"):
        if not installed(layout, addon.name):
            return
        with progress.step(f"restarting {addon.name}"):
            api, deployments = Api(layout), ("deployment", f"--namespace={addon.namespace}")
            await api.kubectl("rollout", "restart", *deployments)
            await api.kubectl("rollout", "status", *deployments, f"--timeout={tasks.patience()}s")
            objects = json.loads((layout.addons / f"{addon.name}.objects").read_text())
            await Readiness(api, addon, objects).wait(tasks.patience())


async def _remove(api: Api, addon: Addon, objects: list[Object]) -> None:
    patience = f"--timeout={tasks.patience()}s"
    await api.delete([each for each in objects if each["kind"] not in _KEPT_KINDS], "--cascade=foreground", patience)
    # The next controller would wait for the last one's lease to run out.
    await api.kubectl("delete", "leases", "--all", f"--namespace={addon.namespace}")
