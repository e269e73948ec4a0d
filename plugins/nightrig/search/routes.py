"""How the driver's requests reach the store: by the API server's proxy or, where that is blocked, by port-forward."""

import contextlib
import http.client
import io
import itertools
import logging
import time
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api import access
from nightrig.kube.api.client import Client
from nightrig.kube.api.errors import ApiError
from nightrig.search.site import SERVICE, Site

_log = logging.getLogger(__name__)

# A blocked route only shows as silence. The first probe is short, since the other route is tried next.
_PROBE_SECONDS = (2, 4, 8)
_SILENCE_SECONDS = 60  # The store flushes an upload to disk before it replies.


class Request(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    body: bytes | None


_Reply = tuple[int, bytes]


class Routes:
    """Sends requests to one store, by the first route on which it answers."""

    def __init__(self, site: Site, service: str, port: int, pod_labels: str, token: str) -> None:
        self._site, self._service, self._port, self._pod_labels = site, service, port, pod_labels
        self._probe = Request("GET", "/probe", {"X-Store-Token": token}, None)
        self._pod = ""

    def send(self, method: str, path: str, headers: dict[str, str], body: bytes | None) -> _Reply:
        """Return the store's status and body."""
        return self._route(Request(method, path, headers, body))

    @cached_property
    def _route(self) -> Callable[[Request], _Reply]:
        client = self._site.cluster.client
        for seconds in _PROBE_SECONDS:
            try:
                self._proxy(Client(lambda: client.endpoint, seconds), self._probe)
                return lambda request: self._proxy(client, request)
            except ApiError as error:
                of_proxy = error
            self._pod = self._ready_pod()  # Also shows that neither the API server nor the store is simply down.
            try:
                self._forward(self._probe, seconds)
            except ApiError as error:
                of_forward = error
            else:
                _log.info(
                    "Reaching the store %s by port-forward, since services/proxy failed: %s", self._service, of_proxy
                )
                return self._forward_with_retries
        raise SetupError(self._explain(of_proxy, of_forward))

    def _proxy(self, client: Client, request: Request) -> _Reply:
        path = SERVICE.path(self._site.namespace, f"{self._service}:{self._port}", "proxy") + request.path
        try:
            return 200, client.request(
                request.method,
                path,
                body=request.body,
                headers=request.headers,
                accept="*/*",
                content_type="application/octet-stream",
            )
        except ApiError as error:
            if error.status in (404, 409, 422):
                return error.status, str(error).encode()
            raise

    def _forward(self, request: Request, timeout: float) -> _Reply:
        from nightrig.kube.api import portforward  # Importing aiohttp takes time.

        endpoint, namespace = self._site.cluster.client.endpoint, self._site.namespace
        headers = {**request.headers, "Content-Length": str(len(request.body or b""))}
        connection = http.client.HTTPConnection(self._service, self._port, blocksize=portforward.BLOCK_BYTES)
        with (
            portforward.connect(endpoint, namespace, self._pod, self._port, timeout=timeout) as connection.sock,
            contextlib.closing(connection),
        ):
            with contextlib.suppress(ConnectionError):  # The store refuses an upload without reading the rest of it.
                connection.request(request.method, request.path, io.BytesIO(request.body or b""), headers)
            with http.client.HTTPResponse(connection.sock) as reply:
                reply.begin()
                return reply.status, reply.read()

    def _forward_with_retries(self, request: Request) -> _Reply:
        give_up, failures = time.monotonic() + self._site.cluster.client.retry_seconds, itertools.count()
        while True:
            try:
                return self._forward(request, _SILENCE_SECONDS)
            except ApiError as error:
                pod_is_gone = error.status in (400, 404)
                if not (error.transient or pod_is_gone) or time.monotonic() >= give_up:
                    raise
                time.sleep(error.pause(next(failures)))
            self._pod = self._ready_pod()  # The pod may have been replaced. This also renews expired credentials.

    def _ready_pod(self) -> str:
        give_up = time.monotonic() + self._site.cluster.client.retry_seconds
        while True:
            for pod in self._site.pods(self._pod_labels):
                if (objects.condition(pod, "Ready") or {}).get("status") == "True" and not objects.is_terminating(pod):
                    return objects.name(pod)
            if time.monotonic() >= give_up:
                raise ApiError(503, f"the store {self._service} in namespace {self._site.namespace} has no ready pod")
            time.sleep(0.5)

    def _explain(self, of_proxy: ApiError, of_forward: ApiError) -> str:
        proxy_cure = (
            access.how_to_grant([access.rule("", "services/proxy", ["get", "update", "delete"])], "Role")
            if of_proxy.status == 403
            else f"To enable it, let the control plane reach pods on port {self._port} (firewall, NetworkPolicy)"
        )
        forward_cure = (
            access.how_to_grant([access.rule("", "pods/portforward", ["get", "create"])], "Role")
            if of_forward.status == 403
            else "It needs `kubectl port-forward` to work, and any proxy on the way to pass WebSockets"
        )
        return (
            f"The store {self._service} in namespace {self._site.namespace} is running, but both routes to it are "
            "blocked. Open one of them, or give storage= a bucket or a shared volume.\n"
            f"- services/proxy: {of_proxy}. {proxy_cure}\n"
            f"- pods/portforward: {of_forward}. {forward_cure}"
        )
