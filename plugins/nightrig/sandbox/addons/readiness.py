"""Wait until an add-on that was just applied does its work, or say why it will not."""

import time
from collections.abc import Sequence

from nightrig.errors import SetupError
from nightrig.kube.objects import get_in
from nightrig.sandbox import tasks
from nightrig.sandbox.addons.model import Addon
from nightrig.sandbox.api import Object, Probes

_HOPELESS_RESTARTS = 3
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_HOPELESS_PULL_SECONDS = 45  # By then the kubelet has tried three times.


class Readiness:
    def __init__(self, api: Probes, addon: Addon, objects: Sequence[Object]) -> None:
        self._api, self._addon = api, addon
        self._namespace = f"namespaces/{addon.namespace}"
        self._selectors: dict[str, dict[str, str]] = {
            each["metadata"]["name"]: get_in(each, "spec", "selector", "matchLabels") or {}
            for each in objects
            if each["kind"] == "Deployment" and each["metadata"]["name"] not in addon.unused
        }
        self._aggregated_apis = [
            f"/apis/{each['spec']['group']}/{each['spec']['version']}"
            for each in objects
            if each["kind"] == "APIService"
        ]
        self._nudged = 0.0
        self._excused_restarts: dict[str, int] = {}
        self._unpullable_since: dict[str, float] = {}

    async def wait(self, seconds: int) -> None:
        await self._until(self._is_ready, f"{self._addon.name} to be ready", seconds)

    async def wait_for_pods(self, seconds: int) -> None:
        """Only until they exist."""
        await self._until(lambda: self._all_have("replicas"), f"the pods of {self._addon.name}", seconds)

    async def _until(self, probe: tasks.Probe, what: str, seconds: int) -> None:
        try:
            await tasks.until(probe, what, every=0.25, seconds=seconds)
        except SetupError as error:
            raise SetupError(f"{error}\n{await self._api.warnings(self._addon.namespace)}".strip()) from None

    async def _is_ready(self) -> bool:
        addon, api = self._addon, self._api
        pods = list(filter(self._is_its_own, (await api.get(f"/api/v1/{self._namespace}/pods")).get("items", [])))
        for pod in pods:
            self._fail_if_unpullable(pod)
        await self._fail_if_crashing(pods)
        await self._hasten_certificate(pods)
        if not await self._all_have("availableReplicas"):
            return False
        if addon.lease and not await api.get(f"/apis/coordination.k8s.io/v1/{self._namespace}/leases/{addon.lease}"):
            return False
        if addon.late_listener and not await api.is_listening(addon.namespace, addon.late_listener):
            return False
        if not all([await api.get(path) for path in self._aggregated_apis]):
            return False
        return not addon.sample or await api.gets_a_ruling(addon.sample.path, addon.sample.body)

    def _is_its_own(self, pod: Object) -> bool:
        """On a user's cluster the namespace may hold other things."""
        labels = pod["metadata"].get("labels", {})
        return any(selector.items() <= labels.items() for selector in self._selectors.values())

    async def _all_have(self, counter: str) -> bool:
        deployments = (await self._api.get(f"/apis/apps/v1/{self._namespace}/deployments")).get("items", [])
        return self._selectors.keys() <= {
            each["metadata"]["name"] for each in deployments if get_in(each, "status", counter)
        }

    def _fail_if_unpullable(self, pod: Object) -> None:
        name, now = pod["metadata"]["name"], time.monotonic()
        for status in pod["status"].get("containerStatuses", []):
            waiting = get_in(status, "state", "waiting") or {}
            if waiting.get("reason") not in _PULL_FAILURES:
                continue
            if now - self._unpullable_since.setdefault(name, now) > _HOPELESS_PULL_SECONDS:
                raise SetupError(
                    f"{self._addon.name} does not start: pod {name} cannot pull {status['image']}. Load that image "
                    f"into the cluster, or let the cluster reach its registry.\n{waiting.get('message', '')}"
                )

    async def _fail_if_crashing(self, pods: Sequence[Object]) -> None:
        """A part may crash for as long as another, such as its database, is still being pulled."""
        all_began = all(pod["status"].get("phase") != "Pending" for pod in pods)
        for pod in pods:
            name = pod["metadata"]["name"]
            restarts = sum(each["restartCount"] for each in pod["status"].get("containerStatuses", []))
            if not all_began or name not in self._excused_restarts:
                self._excused_restarts[name] = restarts
            if restarts - self._excused_restarts[name] >= _HOPELESS_RESTARTS:
                log = await self._api.log(self._addon.namespace, name)
                raise SetupError(f"{self._addon.name} does not start: pod {name} keeps crashing. Its log ends:\n{log}")

    async def _hasten_certificate(self, pods: Sequence[Object]) -> None:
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
