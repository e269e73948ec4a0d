"""Access to a cluster during setup: kubectl to change objects, and the API client to poll them."""

import asyncio
import json
import ssl
from collections.abc import Iterable
from typing import Any

from nightrig.kube.api.client import Client
from nightrig.kube.api.endpoint import Endpoint
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import Kind
from nightrig.kube.objects import Object
from nightrig.sandbox import tasks
from nightrig.sandbox.layout import Layout
from nightrig.sandbox.node import programs

MERGE_PATCH = "application/merge-patch+json"
_LOG_LINES = 15


class Kubectl:
    """The sandbox's own kubectl, as its administrator."""

    def __init__(self, layout: Layout) -> None:
        # The default cache is in the user's ~/.kube, which the sandbox must not write to.
        flags = [f"--kubeconfig={layout.kubeconfig}", f"--cache-dir={layout.boot / 'kubectl'}"]
        self.command = [str(programs.kubectl()), *flags]

    async def run(self, *arguments: str, stdin: str | None = None) -> str:
        try:
            return await tasks.run(*self.command, *arguments, stdin=stdin)
        except tasks.CommandFailed as error:
            raise tasks.CommandFailed(["kubectl", *arguments], error.output) from None

    async def apply(self, objects: Iterable[Object]) -> None:
        # Server-side, because the operators' CRDs are too large for the annotation that the client would write.
        await self._run_on(objects, "apply", "--server-side", "--force-conflicts", "--validate=false")

    async def delete(self, objects: Iterable[Object], *flags: str) -> None:
        await self._run_on(objects, "delete", "--ignore-not-found", *flags)

    async def _run_on(self, objects: Iterable[Object], *arguments: str) -> None:
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})
        await self.run(*arguments, "--filename=-", stdin=manifest)


class Probes:
    """Requests to a cluster on which something is still starting. Each is sent once, and may fail without raising."""

    def __init__(self, client: Client) -> None:
        self._client = client

    @classmethod
    def for_sandbox(cls, layout: Layout) -> "Probes":
        tls = ssl.create_default_context(cafile=layout.pki / "ca.crt")
        tls.load_cert_chain(layout.pki / "admin.crt", layout.pki / "admin.key")
        endpoint = Endpoint(f"https://127.0.0.1:{layout.api_port()}", tls, headers={})
        return cls(Client(lambda: endpoint, retry_seconds=10))

    async def get(self, path: str) -> Object:
        """Return the object, or an empty dict if the request fails."""
        reply, _ = await self.request("GET", path)
        return reply

    async def dry_run(self, kind: Kind, namespace: str, spec: Object) -> tuple[Object, str]:
        """Return the object that would be created with this spec, and the error's message. One of them is empty."""
        body = kind.complete({"metadata": {"name": "sample"}, "spec": spec})
        return await self.request("POST", f"{kind.path(namespace)}?dryRun=All", body=body)

    async def is_listening(self, namespace: str, service: str) -> bool:
        """Return whether the Service `name:port` accepts connections. It need not speak HTTP."""
        _, error = await self.request("GET", f"/api/v1/namespaces/{namespace}/services/{service}/proxy/")
        return "connection refused" not in error and "no endpoints" not in error

    async def warnings(self, namespace: str) -> str:
        """Return the namespace's last warning events, one a line."""
        events = await self.get(f"/api/v1/namespaces/{namespace}/events?fieldSelector=type=Warning")
        lines = [f"{event['involvedObject']['name']}: {event['message']}" for event in events.get("items", [])]
        return "\n".join(lines[-8:])

    async def log(self, namespace: str, pod: str, container: str) -> str:
        """Return the last lines of a container's log, or why they cannot be read."""
        path = f"/api/v1/namespaces/{namespace}/pods/{pod}/log?container={container}&tailLines={_LOG_LINES}"
        try:
            return (await asyncio.to_thread(self._client.request, "GET", path, accept="*/*")).decode(errors="replace")
        except ApiError as error:
            return str(error)

    async def request(self, method: str, path: str, **options: Any) -> tuple[Object, str]:
        """Return the reply and the error's message. One of them is empty."""
        try:
            return await asyncio.to_thread(self._client.json, method, path, retry_seconds=0, **options), ""
        except ApiError as error:
            return {}, str(error)
