"""Install add-ons by creating objects, and never by changing one that was there."""

import asyncio
import shlex
from collections.abc import Sequence
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api import access, kubeconfig
from nightrig.kube.api.access import Permission
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import POD
from nightrig.kube.objects import Object
from nightrig.sandbox import progress, tasks
from nightrig.sandbox.addons import building, registry
from nightrig.sandbox.addons.readiness import Readiness
from nightrig.sandbox.api import LOG_LINES, Probes
from nightrig.sandbox.throwaway import download, presence, rendering
from nightrig.sandbox.throwaway.presence import Installation

_SECONDS = 600  # Images are pulled, perhaps over a home line.
_ON = "cluster"
_MERGE = "application/merge-patch+json"
_ORDER = {"CustomResourceDefinition": -2, "Namespace": -1, "Deployment": 1}


def install(path: Path, context: str, requests: Sequence[registry.AddonRequest]) -> None:
    """Return once they work. If any of them is refused, nothing is changed for the others either."""
    kubectl = shlex.join(["kubectl", "--kubeconfig", str(path), *(["--context", context] if context else [])])
    try:
        asyncio.run(_install(kubeconfig.open_cluster(path, context), requests, kubectl))
    except ApiError as error:
        raise SetupError(f"--with cannot tell what the cluster has. {error.explained()}") from None
    except OSError as error:
        raise SetupError(f"--with cannot go on: {error}\nNIGHTRIG_CACHE chooses the folder that it writes.") from None


async def _install(cluster: Cluster, requests: Sequence[registry.AddonRequest], kubectl: str) -> None:
    seconds = tasks.patience(_SECONDS)
    wanted: list[Installation] = await tasks.together(*map(_prepare, requests))
    due = [each for each in wanted if not presence.is_finished(cluster, each, kubectl)]
    for each in due:
        _insist_on_permissions(cluster, each)
    for each in wanted:
        _announce(each, is_due=each in due)
    late = [each for each in due if each.addon.integrates_with]
    for stage in ([each for each in due if each not in late], late):
        await tasks.together(*(_start(cluster, each, seconds, kubectl) for each in stage))


async def _prepare(request: registry.AddonRequest) -> Installation:
    addon, source = registry.find(request.name), await building.source_of(request)
    await download.ensure(source)
    ordered = sorted(await rendering.render(addon, source), key=lambda each: _ORDER.get(each["kind"], 0))
    return Installation(addon, source.version, ordered)


def _insist_on_permissions(cluster: Cluster, wanted: Installation) -> None:
    needed = [Permission(cluster.kinds.of(each), "", objects.namespace(each), "create") for each in wanted.objects]
    if rules := access.missing(cluster, needed):
        raise SetupError(
            f"installing {wanted.addon.name} takes a cluster's administrator, and this user lacks {rules[0]}. "
            "Use the kubeconfig that kind or minikube wrote."
        )


def _announce(wanted: Installation, *, is_due: bool) -> None:
    name = f"{wanted.addon.name} {wanted.version}"
    images = ", ".join(container["image"] for each in wanted.objects for container in rendering.containers(each))
    news = f"{name} comes with the images {images}" if is_due else f"{name} is there from an earlier run"
    progress.say(news, on=_ON)
    if additions := wanted.addon.additions(wanted.version):
        progress.say(f"{name} lacks a permission as it ships; our {objects.title(additions[0])} grants it", on=_ON)


async def _start(cluster: Cluster, wanted: Installation, seconds: int, kubectl: str) -> None:
    name = f"{wanted.addon.name} {wanted.version}"
    readiness = Readiness(_Probes(cluster), wanted.addon, wanted.objects)
    webhooks = [each for each in wanted.objects if each["kind"].endswith("WebhookConfiguration")]
    try:
        with progress.step(f"installing {name}", "as long as its images take to pull", on=_ON):
            _create(cluster, wanted, [each for each in wanted.objects if each not in webhooks])
            await readiness.wait_for_pods(seconds)  # Katib's webhook would keep out the very pod that serves it.
            _create(cluster, wanted, webhooks)
            await readiness.wait(seconds)
            path = cluster.kinds.of(wanted.anchor).path(name=objects.name(wanted.anchor))
            mark = {"metadata": {"annotations": {presence.READY: "true"}}}
            cluster.client.request("PATCH", path, body=mark, content_type=_MERGE)
    except (SetupError, ApiError) as error:
        raise SetupError(
            f"{error}\n{name} is left half installed. The same command goes on from there. "
            f"To give up, delete the cluster, or run:\n{wanted.removal(kubectl)}"
        ) from None


def _create(cluster: Cluster, wanted: Installation, bodies: Sequence[Object]) -> None:
    for body in bodies:
        path = cluster.kinds.of(body).path(objects.namespace(body))
        try:
            cluster.client.request("POST", path, query={"fieldManager": "nightrig"}, body=wanted.marked(body))
        except ApiError as error:
            if error.status != 409:  # A namespace that was there, or what our last attempt created.
                raise SetupError(f"the cluster refuses {objects.title(body)}: {error}") from None


class _Probes(Probes):
    def __init__(self, cluster: Cluster) -> None:
        self._client = cluster.client

    async def log(self, namespace: str, pod: str) -> str:
        path, query = POD.path(namespace, pod, "log"), {"tailLines": LOG_LINES}
        return self._client.request("GET", path, query=query, accept="*/*").decode(errors="replace")

    async def _request(self, method: str, path: str, body: Object | None = None) -> Object:
        options = {"content_type": _MERGE} if method == "PATCH" else {}
        try:
            return dict(await asyncio.to_thread(self._client.json, method, path, body=body, retry_seconds=0, **options))
        except ApiError as error:
            return {"kind": "Status", "message": str(error)}
