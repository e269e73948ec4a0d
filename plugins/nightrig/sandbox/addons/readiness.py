"""Wait until an add-on that was just applied does its work, or say why it will not."""

import time
from collections.abc import Sequence

from nightrig.errors import SetupError
from nightrig.kube.objects import Object, get_in
from nightrig.sandbox import tasks
from nightrig.sandbox.addons import Addon
from nightrig.sandbox.api import MERGE_PATCH, Probes

_MAX_RESTARTS = 3
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_MAX_PULL_SECONDS = 45  # By then the kubelet has tried three times.


class Readiness:
    """Polls the objects of one add-on."""

    def __init__(self, probes: Probes, addon: Addon, objects: Sequence[Object]) -> None:
        self._probes, self._addon = probes, addon
        self._namespace = f"namespaces/{addon.namespace}"
        self._selectors: dict[str, dict[str, str]] = {
            each["metadata"]["name"]: get_in(each, "spec", "selector", "matchLabels") or {}
            for each in objects
            if each["kind"] == "Deployment" and each["metadata"]["name"] not in addon.unused_deployments
        }
        self._aggregated_apis = [
            f"/apis/{each['spec']['group']}/{each['spec']['version']}"
            for each in objects
            if each["kind"] == "APIService"
        ]
        self._last_refresh = 0.0
        self._ignored_restarts: dict[str, int] = {}
        self._unpullable_since: dict[str, float] = {}

    async def wait(self, seconds: int) -> None:
        await self._wait_until(self._is_ready, f"{self._addon.name} to be ready", seconds)

    async def wait_for_pods(self, seconds: int) -> None:
        """Wait until the pods exist, ready or not."""
        await self._wait_until(
            lambda: self._all_deployments_have("replicas"), f"the pods of {self._addon.name}", seconds
        )

    async def _wait_until(self, probe: tasks.Probe, what: str, seconds: int) -> None:
        try:
            await tasks.wait_until(probe, what, every=0.25, seconds=seconds)
        except SetupError as error:
            raise SetupError(f"{error}\n{await self._probes.warnings(self._addon.namespace)}".strip()) from None

    async def _is_ready(self) -> bool:
        addon, probes = self._addon, self._probes
        pods = list(filter(self._is_addon_pod, (await probes.get(f"/api/v1/{self._namespace}/pods")).get("items", [])))
        for pod in pods:
            self._fail_if_unpullable(pod)
        await self._fail_if_crashing(pods)
        await self._refresh_certificate_volume(pods)
        if not await self._all_deployments_have("availableReplicas"):
            return False
        if addon.lease and not await probes.get(f"/apis/coordination.k8s.io/v1/{self._namespace}/leases/{addon.lease}"):
            return False
        if addon.slow_service and not await probes.is_listening(addon.namespace, addon.slow_service):
            return False
        if not all([await probes.get(path) for path in self._aggregated_apis]):
            return False
        if not addon.sample:
            return True
        admitted, error = await probes.dry_run(addon.sample.kind, addon.sample.namespace, addon.sample.spec)
        return bool(admitted) or "denied the request" in error

    def _is_addon_pod(self, pod: Object) -> bool:
        """Return whether the pod is the add-on's. On a user's cluster the namespace may hold others."""
        labels = pod["metadata"].get("labels", {})
        return any(selector.items() <= labels.items() for selector in self._selectors.values())

    async def _all_deployments_have(self, counter: str) -> bool:
        deployments = (await self._probes.get(f"/apis/apps/v1/{self._namespace}/deployments")).get("items", [])
        return self._selectors.keys() <= {
            each["metadata"]["name"] for each in deployments if get_in(each, "status", counter)
        }

    def _fail_if_unpullable(self, pod: Object) -> None:
        name, now = pod["metadata"]["name"], time.monotonic()
        for status in pod["status"].get("containerStatuses", []):
            waiting = get_in(status, "state", "waiting") or {}
            if waiting.get("reason") not in _PULL_FAILURES:
                continue
            if now - self._unpullable_since.setdefault(name, now) > _MAX_PULL_SECONDS:
                raise SetupError(
                    f"{self._addon.name} does not start: pod {name} cannot pull {status['image']}. Load that image "
                    f"into the cluster, or let the cluster reach its registry.\n{waiting.get('message', '')}"
                )

    async def _fail_if_crashing(self, pods: Sequence[Object]) -> None:
        """Raise if a pod keeps restarting. That is allowed while another pod, such as its database, is pending."""
        all_started = all(pod["status"].get("phase") != "Pending" for pod in pods)
        for pod in pods:
            name = pod["metadata"]["name"]
            counts = {each["name"]: each["restartCount"] for each in pod["status"].get("containerStatuses", [])}
            restarts = sum(counts.values())
            if not all_started or name not in self._ignored_restarts:
                self._ignored_restarts[name] = restarts
            if restarts - self._ignored_restarts[name] >= _MAX_RESTARTS:
                log = await self._probes.log(self._addon.namespace, name, max(counts, key=lambda each: counts[each]))
                raise SetupError(f"{self._addon.name} does not start: pod {name} keeps crashing. Its log ends:\n{log}")

    async def _refresh_certificate_volume(self, pods: Sequence[Object]) -> None:
        """Annotate the pods that mount the certificate. The kubelet refreshes a volume at once if its pod changes."""
        secret = self._addon.certificate_secret
        if not secret or time.monotonic() - self._last_refresh < 1:
            return
        if not (await self._probes.get(f"/api/v1/{self._namespace}/secrets/{secret}")).get("data"):
            return
        self._last_refresh = time.monotonic()
        for pod in pods:
            if any(each.get("secret", {}).get("secretName") == secret for each in pod["spec"].get("volumes", [])):
                change = {"metadata": {"annotations": {"nightrig/refreshed": str(self._last_refresh)}}}
                path = f"/api/v1/{self._namespace}/pods/{pod['metadata']['name']}"
                await self._probes.request("PATCH", path, body=change, content_type=MERGE_PATCH)
