"""The little of Kubernetes' API that setting up needs: kubectl to change things, plain requests to poll."""

import asyncio
import contextlib
import http.client
import json
import ssl
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from nightrig.sandbox import tasks
from nightrig.sandbox.layout import Layout
from nightrig.sandbox.node import process, programs

Object = dict[str, Any]
LOG_LINES = 15


class Probes(ABC):
    """Questions to a cluster on which something is still starting. None raises for a refusal."""

    async def get(self, path: str) -> Object:
        """The answer, or nothing at all if there is none to be had yet."""
        return _unless_refused(await self._request("GET", path))

    async def try_creating(self, path: str, body: Object) -> Object:
        """What would be created, or nothing if it is refused."""
        return _unless_refused(await self._request("POST", f"{path}?dryRun=All", body))

    async def gets_a_ruling(self, path: str, body: Object) -> bool:
        """Whether the object is admitted, or else denied by a webhook that could be reached."""
        answer = await self._request("POST", f"{path}?dryRun=All", body)
        return bool(_unless_refused(answer)) or "denied the request" in answer.get("message", "")

    async def is_listening(self, namespace: str, service: str) -> bool:
        """Whether `name:port` takes connections. It need not speak HTTP."""
        answer = await self._request("GET", f"/api/v1/namespaces/{namespace}/services/{service}/proxy/")
        return not any(sign in answer.get("message", "") for sign in ("connection refused", "no endpoints"))

    async def patch(self, path: str, change: Object) -> None:
        await self._request("PATCH", path, change)

    async def warnings(self, namespace: str) -> str:
        events = await self.get(f"/api/v1/namespaces/{namespace}/events?fieldSelector=type=Warning")
        lines = [f"{event['involvedObject']['name']}: {event['message']}" for event in events.get("items", [])]
        return "\n".join(lines[-8:])

    @abstractmethod
    async def log(self, namespace: str, pod: str) -> str:
        """Its last lines."""

    @abstractmethod
    async def _request(self, method: str, path: str, body: Object | None = None) -> Object:
        """The answer, which for a refusal is a Status."""


class Api(Probes):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def kubectl_command(self) -> list[str]:
        # The default cache is in the user's ~/.kube, which is not ours to write to.
        return [
            str(programs.kubectl()),
            f"--kubeconfig={self._layout.kubeconfig}",
            f"--cache-dir={self._layout.boot / 'kubectl'}",
        ]

    async def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        try:
            return await tasks.run(*self.kubectl_command(), *arguments, stdin=stdin)
        except tasks.CommandFailed as error:
            raise tasks.CommandFailed(["kubectl", *arguments], error.output) from None

    async def apply(self, objects: Iterable[Object]) -> None:
        # Server-side, because the operators' CRDs are too large for the annotation that the client would write.
        flags = ("--server-side", "--force-conflicts", "--validate=false")
        await self.kubectl("apply", *flags, "--filename=-", stdin=_as_list(objects))

    async def delete(self, objects: Iterable[Object], *flags: str) -> None:
        await self.kubectl("delete", "--ignore-not-found", *flags, "--filename=-", stdin=_as_list(objects))

    async def log(self, namespace: str, pod: str) -> str:
        return await self.kubectl("logs", f"--namespace={namespace}", f"--tail={LOG_LINES}", pod)

    async def _request(self, method: str, path: str, body: Object | None = None) -> Object:
        def exchange() -> Object:
            port = process.api_port(self._layout)
            connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=10, context=self._tls)
            kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
            with contextlib.closing(connection), contextlib.suppress(OSError, ValueError, http.client.HTTPException):
                connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": kind})
                return dict(json.load(connection.getresponse()))
            return {}

        return await asyncio.to_thread(exchange)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self._layout.pki / "ca.crt")
        context.load_cert_chain(self._layout.pki / "admin.crt", self._layout.pki / "admin.key")
        return context


def _as_list(objects: Iterable[Object]) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})


def _unless_refused(answer: Object) -> Object:
    return {} if answer.get("kind") == "Status" else answer
