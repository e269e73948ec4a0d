"""The default storage: a pod with a volume, which workers reach by a Service and the driver through the API server."""

import base64
import contextlib
import http.client
import io
import json
import logging
import secrets
import time
from dataclasses import dataclass
from functools import cached_property, partial

import tenacity

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api import access
from nightrig.kube.api.client import Client
from nightrig.kube.api.errors import ApiError, retrying
from nightrig.kube.api.kinds import DEPLOYMENT, SECRET
from nightrig.kube.objects import Object
from nightrig.kube.writes import deleting
from nightrig.search.namespace import CLAIM, SERVICE, Namespace, bundled_manifests, pod_sources, poll, waiting_reasons
from nightrig.search.pod.store_client import TOKEN_HEADER, Send, StoreFileSystem

_log = logging.getLogger(__name__)

SHARED_NAME = "nightrig-search"

_LABEL = "nightrig.io/store"
_PORT = 8080
_BINARY = "application/octet-stream"
_START_SECONDS = 600  # An autoscaler may have to add a node first. The image's pull has its own allowance.
# A blocked route only shows as silence. The first probe is short, since the other route is tried next.
_PROBE_SECONDS = (2, 4, 8)
_SILENCE_SECONDS = 60  # The store flushes an upload to disk before it replies.


@dataclass(frozen=True)
class Store:
    namespace: Namespace
    name: str

    @property
    def address(self) -> str:
        """The URL at which pods in the same namespace reach it."""
        return f"http://{self.name}:{_PORT}"

    def manifests(self, image: str) -> list[Object]:
        metadata = {"name": self.name}
        token = {"token": secrets.token_urlsafe(32)}
        made: list[Object] = [
            {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": token},
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": pod_sources("store_server.py")},
            *json.loads(json.dumps(bundled_manifests("store.yaml")).replace(SHARED_NAME, self.name)),
        ]
        made[-1]["spec"]["template"]["spec"]["containers"][0]["image"] = image
        return [{**each, "metadata": {**metadata, "labels": {_LABEL: self.name}}} for each in made]

    def pods(self) -> list[Object]:
        return self.namespace.pods(f"{_LABEL}={self.name}")

    def ensure(self, image: str) -> None:
        """Start the store unless it exists, and wait for it. This polls, since a notebook already has an event loop."""
        is_new = self.namespace.get(DEPLOYMENT, self.name) is None
        if is_new:
            for manifest in self.manifests(image):
                self.namespace.create(manifest)
        began = time.time()
        while not objects.get_in(deployment := self.namespace.get(DEPLOYMENT, self.name), "status", "readyReplicas"):
            pods = self.pods()
            if deployment is None or self._is_overdue(pods, began) or any(map(self._has_failed, pods)):
                suspects = filter(None, [deployment, self.namespace.get(CLAIM, self.name), *pods])
                causes = "".join(f"\n- {each}" for each in self.namespace.likely_causes(list(suspects)))
                if is_new and deployment:  # Otherwise a misspelt image would fail every later search.
                    deleting.delete(self.namespace.cluster, [deployment])
                raise SetupError(
                    f"The store {self.name} in namespace {self.namespace.name} does not start.{causes}\n"
                    "It needs a default StorageClass and an image with Python. Or give storage=, and do without it."
                )
            time.sleep(min(max(0.25, (time.time() - began) / 50), 5))

    def filesystem(self) -> StoreFileSystem:
        try:
            secret = self.namespace.cluster.client.json("GET", SECRET.path(self.namespace.name, self.name))
        except ApiError as error:
            if error.status != 404:
                raise
            raise SetupError(
                f"Namespace {self.namespace.name} has no store {self.name}. Is this the cluster that ran the search?"
            ) from None
        routes = _Routes(self, token=base64.b64decode(secret["data"]["token"]).decode())
        return StoreFileSystem(lambda *request: routes.send(*request))  # The first request chooses the route.

    def _is_overdue(self, pods: list[Object], began: float) -> bool:
        now, deadline = time.time(), began + _START_SECONDS
        return now > deadline and all(now > self.namespace.deadline_after_pulls(pod, began, deadline) for pod in pods)

    def _has_failed(self, pod: Object) -> bool:
        if objects.is_terminating(pod):
            return False
        return "CrashLoopBackOff" in waiting_reasons(pod) or self.namespace.pull_has_failed(pod)


class _Routes:
    """Sends the driver's requests through the API server's proxy or, if that is blocked, by port-forward."""

    def __init__(self, store: Store, token: str) -> None:
        self._store, self._namespace = store, store.namespace
        self._headers = {TOKEN_HEADER: token}
        self._pod = ""

    @cached_property
    def send(self) -> Send:
        """The first route that answers a probe."""
        client, name = self._namespace.cluster.client, self._store.name
        for seconds in _PROBE_SECONDS:
            try:
                self._proxy(Client(lambda: client.endpoint, seconds), "GET", "/probe", None)
                return partial(self._proxy, client)
            except ApiError as error:
                proxy_error = error
            self._pod = self._ready_pod()  # Also shows that neither the API server nor the store is simply down.
            try:
                self._forward(seconds, "GET", "/probe", None)
            except ApiError as error:
                forward_error = error
            else:
                _log.info("Reaching the store %s by port-forward, since services/proxy failed: %s", name, proxy_error)
                return self._forward_with_retries
        raise SetupError(self._blocked_message(proxy_error, forward_error))

    def _proxy(self, client: Client, method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        proxy = SERVICE.path(self._namespace.name, f"{self._store.name}:{_PORT}", "proxy")
        try:
            return 200, client.request(
                method, proxy + path, body=body, headers=self._headers, accept="*/*", content_type=_BINARY
            )
        except ApiError as error:
            if error.status in (404, 409, 422):
                return error.status, str(error).encode()
            raise

    def _forward(self, timeout: float, method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        from nightrig.kube.api import portforward  # Importing aiohttp takes time.

        endpoint, namespace = self._namespace.cluster.client.endpoint, self._namespace.name
        headers = {**self._headers, "Content-Length": str(len(body or b""))}
        connection = http.client.HTTPConnection(self._store.name, _PORT, blocksize=portforward.BLOCK_BYTES)
        with (
            portforward.connect(endpoint, namespace, self._pod, _PORT, timeout=timeout) as connection.sock,
            contextlib.closing(connection),
        ):
            with contextlib.suppress(ConnectionError):  # The store refuses an upload without reading the rest of it.
                connection.request(method, path, io.BytesIO(body or b""), headers)
            with http.client.HTTPResponse(connection.sock) as reply:
                reply.begin()
                return reply.status, reply.read()

    def _forward_with_retries(self, method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        def find_pod_again(state: tenacity.RetryCallState) -> None:
            if state.attempt_number > 1:  # The pod may have been replaced. This also renews expired credentials.
                self._pod = self._ready_pod()

        retry = retrying(lambda error: error.transient or error.status in (400, 404))  # These two: the pod is gone.
        stop = tenacity.stop_after_delay(self._namespace.cluster.client.retry_seconds)
        retry = retry.copy(stop=stop, before=find_pod_again, reraise=True)
        return retry(self._forward, _SILENCE_SECONDS, method, path, body)

    def _ready_pod(self) -> str:
        def find() -> str:
            ready = (pod for pod in self._store.pods() if objects.is_true(pod, "Ready"))
            return next((objects.name(pod) for pod in ready if not objects.is_terminating(pod)), "")

        if name := poll(find, seconds=self._namespace.cluster.client.retry_seconds, interval=0.5):
            return name
        raise ApiError(503, f"the store {self._store.name} in namespace {self._namespace.name} has no ready pod")

    def _blocked_message(self, proxy_error: ApiError, forward_error: ApiError) -> str:
        proxy_fix = (
            access.how_to_grant([access.rule("", "services/proxy", ["get", "update", "delete"])], "Role")
            if proxy_error.status == 403
            else f"To enable it, let the control plane reach pods on port {_PORT} (firewall, NetworkPolicy)"
        )
        forward_fix = (
            access.how_to_grant([access.rule("", "pods/portforward", ["get", "create"])], "Role")
            if forward_error.status == 403
            else "It needs `kubectl port-forward` to work, and any proxy on the way to pass WebSockets"
        )
        return (
            f"The store {self._store.name} in namespace {self._namespace.name} is running, but both routes to it are "
            "blocked. Open one of them, or give storage= a bucket or a shared volume.\n"
            f"- services/proxy: {proxy_error}. {proxy_fix}\n"
            f"- pods/portforward: {forward_error}. {forward_fix}"
        )
