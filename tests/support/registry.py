"""A registry inside the sandbox, from which the real kubelet pulls the stand-in images."""

import asyncio
import contextlib
import json
import tarfile
import tempfile
import uuid
from pathlib import Path

from nightrig.sandbox.images import archive, base
from nightrig.search import packing
from tests.support import clusters

_PORT = 5009  # On the node's own loopback, which is not this machine's.
_OCI = "application/vnd.oci.image"


def image_name(image, behaviour):
    """Return a name that the node has never pulled."""
    return f"127.0.0.1:{_PORT}/{image}/{behaviour}/{uuid.uuid4().hex[:8]}:1"


@contextlib.contextmanager
def serving(sandbox, **images):
    """Leaving also ends the pulls that are under way, which would hold up all others on the node."""
    served = {name: _documents(image) for name, image in images.items()}
    container = {
        "name": "registry",
        "image": packing.STOCK_IMAGE,
        "command": ["python3", "-c", Path(__file__).with_name("registry_server.py").read_text(), str(_PORT)],
        "env": [{"name": "IMAGES", "value": json.dumps(served)}],
        "readinessProbe": {"tcpSocket": {"host": "127.0.0.1", "port": _PORT}, "periodSeconds": 1},
    }
    spec = {"hostNetwork": True, "terminationGracePeriodSeconds": 1, "containers": [container]}
    with clusters.new_namespace(sandbox) as namespace:
        metadata = {"name": "registry", "namespace": namespace}
        clusters.create(sandbox, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        try:
            sandbox.kubectl("wait", "-n", namespace, "pod/registry", "--for=condition=Ready", "--timeout=180s")
            yield
        finally:
            sandbox.kubectl("delete", "-n", namespace, "pod/registry")


def _documents(image):
    with tempfile.NamedTemporaryFile() as file:
        archive.write(Path(file.name), [image], asyncio.run(base.layer()))
        with tarfile.open(file.name) as tar:
            (saved,) = json.load(tar.extractfile("manifest.json"))

            def descriptor(kind, digest):
                return {"mediaType": f"{_OCI}.{kind}", "digest": f"sha256:{digest}", "size": tar.getmember(digest).size}

            manifest = {
                "schemaVersion": 2,
                "mediaType": f"{_OCI}.manifest.v1+json",
                "config": descriptor("config.v1+json", saved["Config"]),
                "layers": [descriptor("layer.v1.tar", each) for each in saved["Layers"]],
                "annotations": {"id": uuid.uuid4().hex},  # The node does not fetch a manifest that it has.
            }
            return {"manifests": json.dumps(manifest), "blobs": tar.extractfile(saved["Config"]).read().decode()}
