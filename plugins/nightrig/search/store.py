"""The default storage: a pod with a volume, which workers reach by a Service and the driver through the API server."""

import base64
import json
import secrets
import time
from dataclasses import dataclass
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import evidence, objects
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import DEPLOYMENT, SECRET
from nightrig.kube.objects import Object
from nightrig.kube.writes import deleting
from nightrig.search import image_pulls
from nightrig.search.routes import Routes
from nightrig.search.site import CLAIM, Site, bundled, programs

SHARED_NAME = "nightrig-search"

_LABEL = "nightrig.io/store"
_PORT = 8080
_START_SECONDS = 600  # An autoscaler may have to add a node first. The image's pull has its own allowance.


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
        began = time.time()
        while not objects.get_in(deployment := self.site.get(DEPLOYMENT, self.name), "status", "readyReplicas"):
            pods = self.site.pods(f"{_LABEL}={self.name}")
            if deployment is None or self._is_overdue(pods, began) or any(map(self._has_failed, pods)):
                suspects = filter(None, [deployment, self.site.get(CLAIM, self.name), *pods])
                causes = "".join(f"\n- {each}" for each in self.site.causes(list(suspects)))
                if is_new and deployment:  # Or a misspelt image would spoil every later search.
                    deleting.delete(self.site.cluster, [deployment])
                raise SetupError(
                    f"The store {self.name} in namespace {self.site.namespace} does not start.{causes}\n"
                    "It needs a default StorageClass and an image with Python. Or give storage=, and do without it."
                )
            time.sleep(min(max(0.25, (time.time() - began) / 50), 5))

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
        token = base64.b64decode(secret["data"]["token"]).decode()
        routes = Routes(self.site, self.name, _PORT, f"{_LABEL}={self.name}", token)
        return StoreFileSystem(send=routes.send, token=token)

    def _is_overdue(self, pods: list[Object], began: float) -> bool:
        now, deadline = time.time(), began + _START_SECONDS
        if now <= deadline:
            return False
        return all(now > image_pulls.extended_deadline(self.site, pod, began, deadline) for pod in pods)

    def _has_failed(self, pod: Object) -> bool:
        if objects.is_terminating(pod):
            return False
        reasons = [objects.get_in(each, "state", "waiting", "reason") for each in evidence.container_statuses(pod)]
        return "CrashLoopBackOff" in reasons or image_pulls.has_failed(self.site, pod)
