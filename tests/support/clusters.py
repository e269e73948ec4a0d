"""Looking at the sandbox, and breaking it for a while."""

import contextlib
import json
import uuid

from nightrig.kube.api import kubeconfig
from nightrig.kube.ownership import Owner


def leftovers(sandbox, record):
    """All that a run has left: in its namespace, and anywhere outside one."""
    cluster = kubeconfig.open_cluster(sandbox.kubeconfig)
    owner = Owner(record.dag_id, record.run_id)
    found = cluster.list_all("", owner.selector) + cluster.list_all(record.namespace)
    stock = ("default", "kube-root-ca.crt")
    return [f"{each['kind']}/{each['metadata']['name']}" for each in found if each["metadata"]["name"] not in stock]


def create(sandbox, *objects):
    sandbox.kubectl("create", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def get(sandbox, *words):
    return json.loads(sandbox.kubectl("get", *words, "-ojson"))


@contextlib.contextmanager
def new_namespace(sandbox):
    name = f"test-{uuid.uuid4().hex[:8]}"
    sandbox.kubectl("create", "namespace", name)
    try:
        sandbox.kubectl("wait", "-n", name, "--for=create", "serviceaccount/default", "--timeout=120s")
        yield name
    finally:
        sandbox.kubectl("delete", "namespace", name, "--wait=false")


@contextlib.contextmanager
def without(sandbox, resource):
    """Take a cluster-wide object away, and put it back."""
    saved = get(sandbox, resource)
    saved["metadata"] = {"name": saved["metadata"]["name"]}
    sandbox.kubectl("delete", resource)
    try:
        yield
    finally:
        create(sandbox, saved)


def kubeconfig_with(sandbox, file, user):
    """The sandbox's kubeconfig with other credentials."""
    config = json.loads(sandbox.kubectl("config", "view", "--raw", "--flatten", "-ojson"))
    config["users"][0]["user"] = user
    file.write_text(json.dumps(config))
    return file
