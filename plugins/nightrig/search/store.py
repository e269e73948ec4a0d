"""The default storage: a pod with a volume, which workers reach by a Service and the driver through the API server."""

import base64
import json
import secrets
import time
from dataclasses import dataclass
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import evidence, objects, removal
from nightrig.kube.failures import ApiError
from nightrig.kube.kinds import DEPLOYMENT, SECRET
from nightrig.kube.objects import Object
from nightrig.search.site import CLAIM, SERVICE, Site, bundled, programs

SHARED_NAME = "nightrig-search"

_LABEL = "nightrig.io/store"
_PORT = 8080
_START_SECONDS = 600  # An autoscaler may have to add a node first.
_HOPELESS = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CrashLoopBackOff")


@dataclass(frozen=True)
class Store:
    site: Site
    name: str

    @property
    def address(self) -> str:
        """For pods in its namespace."""
        return f"http://{self.name}:{_PORT}"

    def manifests(self, image: str) -> list[Object]:
        metadata = {"name": self.name}
        token = {"token": secrets.token_urlsafe(32)}
        made: list[Object] = [
            {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": token},
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": programs("store_server.py")},
            *json.loads(json.dumps(bundled("store.yaml")).replace(SHARED_NAME, self.name)),
        ]
        made[-1]["spec"]["template"]["spec"]["containers"][0]["image"] = image
        return [{**each, "metadata": {**metadata, "labels": {_LABEL: self.name}}} for each in made]

    def ensure(self, image: str) -> None:
        """Start it, unless it runs. This polls, because a notebook's thread already has an event loop."""
        is_new = self.site.get(DEPLOYMENT, self.name) is None
        for manifest in self.manifests(image) if is_new else []:
            self.site.create(manifest)
        give_up = time.monotonic() + _START_SECONDS
        while not objects.dig(deployment := self.site.get(DEPLOYMENT, self.name), "status", "readyReplicas"):
            pods = self.site.pods(f"{_LABEL}={self.name}")
            if deployment is None or time.monotonic() > give_up or any(map(_is_hopeless, pods)):
                suspects = filter(None, [deployment, self.site.get(CLAIM, self.name), *pods])
                causes = "".join(f"\n- {each}" for each in self.site.causes(list(suspects)))
                if is_new and deployment:  # Or a misspelt image would spoil every later search.
                    removal.delete(self.site.cluster, [deployment])
                raise SetupError(
                    f"The store {self.name} in namespace {self.site.namespace} does not start.{causes}\n"
                    "It needs a default StorageClass and an image with Python. Or give storage=, and do without it."
                )
            time.sleep(0.25)

    def filesystem(self) -> Any:
        from nightrig.search.pod.store_client import StoreFileSystem

        try:
            secret = self.site.cluster.client.json("GET", SECRET.path(self.site.namespace, self.name))
        except ApiError as error:
            if error.status != 404:
                raise
            raise SetupError(
                f"Namespace {self.site.namespace} has no store {self.name}. Is this the cluster that ran the search?"
            ) from None
        return StoreFileSystem(send=self._send, token=base64.b64decode(secret["data"]["token"]).decode())

    def _send(self, method: str, path: str, headers: dict[str, str], body: bytes | None) -> tuple[int, bytes]:
        proxy = SERVICE.path(self.site.namespace, f"{self.name}:{_PORT}", "proxy")
        raw: dict[str, Any] = {"accept": "*/*", "content_type": "application/octet-stream"}
        try:
            return 200, self.site.cluster.client.request(method, proxy + path, body=body, headers=headers, **raw)
        except ApiError as error:
            if error.status in (404, 409, 422):
                return error.status, str(error).encode()
            raise


def _is_hopeless(pod: Object) -> bool:
    reasons = (objects.dig(each, "state", "waiting", "reason") for each in evidence.container_statuses(pod))
    return not objects.is_terminating(pod) and any(reason in _HOPELESS for reason in reasons)
