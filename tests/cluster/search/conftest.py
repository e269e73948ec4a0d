import functools
import json
import secrets
import time

import pytest

from nightrig.search import ParallelSearch

TIMEOUT = 600


class RestrictedNamespace:
    """A namespace that enforces Pod Security `restricted`."""

    def __init__(self, sandbox):
        self.sandbox, self.name = sandbox, f"search-test-{secrets.token_hex(3)}"
        small = {"cpu": "50m", "memory": "128Mi"}
        self.search = functools.partial(
            ParallelSearch, kubeconfig=sandbox.kubeconfig, namespace=self.name, requests=small
        )

    def kubectl(self, *args, stdin=None):
        return self.sandbox.kubectl(f"--namespace={self.name}", *args, stdin=stdin)

    def create(self, kind, name, **body):
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **body}
        self.kubectl("create", "--filename=-", stdin=json.dumps(manifest))

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output=json"))

    def names(self, kind, search):
        return [each["metadata"]["name"] for each in self.get(kind, f"-lnightrig.io/search={search.job_name}")["items"]]

    def shared_volume(self, claim):
        """Create a claim, and return its folder on this machine, which is the sandbox's node."""
        spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
        self.create("PersistentVolumeClaim", claim, spec=spec)
        name = self.eventually(lambda: self.get("pvc", claim)["spec"].get("volumeName"))
        on_node = self.get("pv", name)["spec"]["hostPath"]["path"]
        folder = self.sandbox.kubeconfig.parent / "node" / on_node.lstrip("/")
        self.eventually(lambda: folder.stat().st_mode & 0o002)
        return folder

    def eventually(self, look):
        deadline = time.monotonic() + TIMEOUT
        while not (seen := look()):
            assert time.monotonic() < deadline, self.kubectl("get", "all")
            time.sleep(0.3)
        return seen


@pytest.fixture(scope="module")
def namespace(sandbox):
    made = RestrictedNamespace(sandbox)
    sandbox.kubectl("create", "namespace", made.name)
    sandbox.kubectl("label", "namespace", made.name, "pod-security.kubernetes.io/enforce=restricted")
    made.eventually(lambda: made.get("serviceaccounts")["items"])
    yield made

    made.kubectl("delete", "jobs", "--all", "--wait=false")  # An active one would keep the namespace from going.
    sandbox.kubectl("delete", "namespace", made.name, "--wait=false")
