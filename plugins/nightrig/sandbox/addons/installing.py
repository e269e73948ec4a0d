"""Put an add-on on the running cluster and wait until it works."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.sandbox import progress, tasks
from nightrig.sandbox.addons import building, registry
from nightrig.sandbox.addons.model import Addon
from nightrig.sandbox.api import Api, Object
from nightrig.sandbox.images.store import Store
from nightrig.sandbox.layout import Layout
from nightrig.sandbox.locks import locked

# Deleting these would take users' own objects with them.
_KEPT_KINDS = ("CustomResourceDefinition", "Namespace")
_HOPELESS_RESTARTS = 3


@dataclass(frozen=True)
class Installed:
    version: str
    source: str


def installed(layout: Layout, name: str) -> Installed | None:
    try:
        return Installed(**json.loads((layout.addons / f"{name}.json").read_text()))
    except FileNotFoundError:
        return None


async def install(layout: Layout, request: registry.AddonRequest) -> None:
    addon, api = registry.find(request.name), Api(layout)
    source = await building.source_of(request)
    is_explicit = bool(request.version or request.checkout)

    def is_met() -> bool:
        """What is there stays as it is, working or not: finding faults is the scenarios' job."""
        present = installed(layout, addon.name)
        return present is not None and (present.version == source.version or not is_explicit)

    if is_met():
        return
    prepared = await building.prepare(addon, source)
    async with locked(layout.locks / f"addon-{addon.name}"):
        if is_met():
            return
        with progress.step(f"starting {addon.name} {source.version}"):
            record, applied = layout.addons / f"{addon.name}.json", layout.addons / f"{addon.name}.objects"
            layout.addons.mkdir(exist_ok=True)
            record.unlink(missing_ok=True)
            if applied.exists():  # Another version, or an attempt that failed.
                await _remove(api, addon, json.loads(applied.read_text()))
            applied.write_text(objects := prepared.objects_file.read_text())
            await Store(layout).add_ours(addon.images(prepared.build))
            await api.apply(json.loads(objects))
            await _Readiness(api, addon).wait()
            layout.new_kinds.touch()
            _record(record, {"version": source.version, "source": str(source.folder)})


async def _remove(api: Api, addon: Addon, objects: list[Object]) -> None:
    patience = f"--timeout={tasks.patience()}s"
    await api.delete([each for each in objects if each["kind"] not in _KEPT_KINDS], "--cascade=foreground", patience)
    # The next controller would wait for the last one's lease to run out.
    await api.kubectl("delete", "leases", "--all", f"--namespace={addon.namespace}")


def _record(file: Path, content: Object) -> None:
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps(content))
    draft.replace(file)


class _Readiness:
    def __init__(self, api: Api, addon: Addon) -> None:
        self._api, self._addon = api, addon
        self._namespace = f"namespaces/{addon.namespace}"
        self._nudged = 0.0

    async def wait(self) -> None:
        try:
            await tasks.until(self._is_ready, f"{self._addon.name} to be ready", every=0.25)
        except SetupError as error:
            raise SetupError(f"{error}\n{await self._api.warnings(self._addon.namespace)}".strip()) from None

    async def _is_ready(self) -> bool:
        addon, api = self._addon, self._api
        pods = (await api.get(f"/api/v1/{self._namespace}/pods")).get("items", [])
        for pod in pods:
            await self._fail_if_crashing(pod)
        await self._hasten_certificate(pods)
        deployments = (await api.get(f"/apis/apps/v1/{self._namespace}/deployments")).get("items", [])
        if not deployments or not all(each["status"].get("availableReplicas") for each in deployments):
            return False
        if addon.lease and not await api.get(f"/apis/coordination.k8s.io/v1/{self._namespace}/leases/{addon.lease}"):
            return False
        return not addon.sample or await api.gets_a_ruling(addon.sample.path, addon.sample.body)

    async def _fail_if_crashing(self, pod: Object) -> None:
        name = pod["metadata"]["name"]
        if any(each["restartCount"] >= _HOPELESS_RESTARTS for each in pod["status"].get("containerStatuses", [])):
            log = await self._api.kubectl("logs", f"--namespace={self._addon.namespace}", "--tail=15", name)
            raise SetupError(f"{self._addon.name} does not start: pod {name} keeps crashing. Its log ends:\n{log}")

    async def _hasten_certificate(self, pods: list[Object]) -> None:
        """The kubelet refreshes a Secret's volume only now and then, but at once when the pod changes."""
        secret = self._addon.certificate_secret
        if not secret or time.monotonic() - self._nudged < 1:
            return
        if not (await self._api.get(f"/api/v1/{self._namespace}/secrets/{secret}")).get("data"):
            return
        self._nudged = time.monotonic()
        for pod in pods:
            if any(each.get("secret", {}).get("secretName") == secret for each in pod["spec"].get("volumes", [])):
                change = {"metadata": {"annotations": {"nightrig/refreshed": str(self._nudged)}}}
                await self._api.patch(f"/api/v1/{self._namespace}/pods/{pod['metadata']['name']}", change)
