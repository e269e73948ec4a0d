"""Take a newly launched node to a cluster that is known to work."""

from pathlib import Path

import yaml

from nightrig.errors import SetupError
from nightrig.sandbox import tasks
from nightrig.sandbox.api import Api, Object
from nightrig.sandbox.images import catalog
from nightrig.sandbox.images.store import Store
from nightrig.sandbox.layout import NODE_NAME, Layout

_SYSTEM = "/api/v1/namespaces/kube-system"


async def settle(layout: Layout) -> None:
    await tasks.together(_stock_images(Store(layout)), _admit_pods(Api(layout)))
    await _prove_that_pods_connect(Api(layout))


async def _stock_images(store: Store) -> None:
    await tasks.until(store.is_open, "containerd")
    await store.add_ours(catalog.always_held())


async def _admit_pods(api: Api) -> None:
    async def node_takes_pods() -> bool:
        node = await api.get(f"/api/v1/nodes/{NODE_NAME}")
        return bool(node) and not node["spec"].get("taints")

    async def policy_acts() -> bool:
        container = {"name": "trial", "image": "busybox", "imagePullPolicy": "Always"}
        pod = await api.try_creating(
            f"{_SYSTEM}/pods", {"metadata": {"name": "trial"}, "spec": {"containers": [container]}}
        )
        return bool(pod) and pod["spec"]["containers"][0]["imagePullPolicy"] != "Always"

    await tasks.until(lambda: api.get(_SYSTEM), "the API server")
    await api.apply(_manifest("defaults.yaml"))
    await tasks.until(node_takes_pods, "the node to be ready")
    await tasks.until(policy_acts, "pods to be admitted")


async def _prove_that_pods_connect(api: Api) -> None:
    async def client_succeeded() -> bool:
        client = await api.get(f"{_SYSTEM}/pods/self-test-client")
        return bool(client.get("status", {}).get("phase") == "Succeeded")

    self_test = _manifest("self-test.yaml")
    await api.apply(self_test)
    try:
        await tasks.until(client_succeeded, "one pod to reach another through a Service")
    except SetupError as error:
        raise SetupError(
            f"{error}\n{await api.warnings('kube-system')}\n"
            "The kernel must be able to load its overlay, veth and nf_tables modules."
        ) from None
    await api.delete(self_test, "--wait=false")


def _manifest(name: str) -> list[Object]:
    return list(yaml.safe_load_all((Path(__file__).parent / "manifests" / name).read_text()))
