"""What production clusters have and the sandbox lacks, each set up for the length of a `with`."""

import collections
import contextlib
import json
import time
import urllib.parse
from pathlib import Path

import yaml

from nightrig.errors import SetupError
from nightrig.kube.api import kubeconfig
from nightrig.sandbox import parse_addon
from nightrig.sandbox.layout import Layout
from tests.support import clusters
from tests.support.proxy import Proxy

QUEUE = "nightly"
UNRELATED_GROUP = "unrelated.example.com"
DEAD_API_SERVICE = "v1beta1.metrics.k8s.io"
UNDER_SCC = {"example.com/scc": "restricted-v2"}  # The label of the namespaces where OpenShift's rule is imitated.
UID_RANGE = range(50_000, 60_000)  # An ordinary user's sandbox has only 65,536 IDs.


@contextlib.contextmanager
def present(sandbox, *objects):
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    sandbox.kubectl("create", "-f-", stdin=listed)
    try:
        yield
    finally:
        sandbox.kubectl("delete", "--ignore-not-found", "-f-", stdin=listed)


def until(probe, what):
    deadline = time.monotonic() + 180
    while not probe():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)


def _discovery(sandbox):
    return kubeconfig.open_cluster(sandbox.kubeconfig).kinds


def definition(kind, group, scope="Namespaced", version="v1"):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    plural = kind.lower().removesuffix("s") + "s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@contextlib.contextmanager
def serving(sandbox, *definitions):
    names = [f"{each['spec']['names']['kind']}.{each['spec']['group']}" for each in definitions]
    with present(sandbox, *definitions):
        until(lambda: all(map(_discovery(sandbox).served, names)), "the new kinds")
        yield
    until(lambda: not any(map(_discovery(sandbox).served, names)), "the kinds to go")


def unrelated_kinds(sandbox, count):
    """Thing0 and so on, ten to an API group. Every tenth has no namespace."""
    scopes = ["Namespaced"] * 9 + ["Cluster"]
    return serving(
        sandbox, *(definition(f"Thing{n}", f"g{n // 10}.{UNRELATED_GROUP}", scopes[n % 10]) for n in range(count))
    )


@contextlib.contextmanager
def dead_api_service(sandbox):
    """As when metrics-server has been removed, and its registration has not."""
    version, _, group = DEAD_API_SERVICE.partition(".")
    spec = {"group": group, "version": version, "groupPriorityMinimum": 100, "versionPriority": 100}
    spec |= {"insecureSkipTLSVerify": True, "service": {"name": "metrics-server", "namespace": "kube-system"}}
    body = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": DEAD_API_SERVICE}}
    with present(sandbox, {**body, "spec": spec}):
        until(lambda: _discovery(sandbox).unavailable_api_services(), "discovery to list it")
        yield
    until(lambda: not _discovery(sandbox).unavailable_api_services(), "discovery to drop it")


@contextlib.contextmanager
def kueue(sandbox):
    """The add-on. Unless it was there, it is removed afterwards, so that other tests meet a cluster without it."""
    if "kueue" in sandbox.addons:
        yield
        return
    sandbox.install([parse_addon("kueue")])
    try:
        yield
    finally:
        records = Layout(sandbox.kubeconfig.parent).addons
        objects = json.loads((records / "kueue.objects").read_text())
        # The controller last, since it must release its finalizers and serve its own kinds' conversions.
        for is_due in (
            lambda kind: kind.endswith("WebhookConfiguration") or kind == "APIService",
            lambda kind: kind == "CustomResourceDefinition",
            lambda kind: True,
        ):
            due = {"apiVersion": "v1", "kind": "List", "items": [each for each in objects if is_due(each["kind"])]}
            sandbox.kubectl("delete", "--ignore-not-found", "--timeout=300s", "-f-", stdin=json.dumps(due))
        for name in ("kueue.json", "kueue.objects"):
            (records / name).unlink()


def _of_kueue(kind, name, spec, **metadata):
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def local_queue(namespace, cluster_queue):
    return _of_kueue("LocalQueue", QUEUE, {"clusterQueue": cluster_queue}, namespace=namespace)


@contextlib.contextmanager
def queue(sandbox, namespace, cpu="8"):
    """A queue that covers only CPU and memory."""
    quotas = [{"name": "cpu", "nominalQuota": cpu}, {"name": "memory", "nominalQuota": "16Gi"}]
    group = {"coveredResources": ["cpu", "memory"], "flavors": [{"name": namespace, "resources": quotas}]}
    with present(
        sandbox,
        local_queue(namespace, namespace),
        _of_kueue("ClusterQueue", namespace, {"namespaceSelector": {}, "resourceGroups": [group]}),
        _of_kueue("ResourceFlavor", namespace, {}),
    ):
        sandbox.kubectl("wait", "-n", namespace, f"localqueue/{QUEUE}", "--for=condition=Active", "--timeout=120s")
        yield


@contextlib.contextmanager
def openshift(sandbox, namespace):
    """OpenShift's own kinds, and the rule of its SCC restricted-v2 in this namespace."""
    sandbox.kubectl("label", "namespace", namespace, *map("=".join, UNDER_SCC.items()))
    kinds = [("SecurityContextConstraints", "security.openshift.io"), ("Project", "project.openshift.io")]
    policies = yaml.safe_load_all(Path(__file__).with_name("openshift.yaml").read_text())
    with serving(sandbox, *(definition(*each, "Cluster") for each in kinds)), present(sandbox, *policies):
        until(lambda: _admitted_as(sandbox, namespace, None) in UID_RANGE, "a user to be filled in")
        until(lambda: _admitted_as(sandbox, namespace, 1000) is None, "other users to be refused")
        yield


def grant_nonroot(sandbox, namespace, account="default"):
    """What `oc adm policy add-scc-to-user nonroot-v2` does."""
    rule = {"apiGroups": ["security.openshift.io"], "resources": ["securitycontextconstraints"], "verbs": ["use"]}
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "rules": [rule | {"resourceNames": ["nonroot-v2"]}],
    }
    clusters.create(sandbox, role | {"metadata": {"name": "scc", "namespace": namespace}})
    sandbox.kubectl(
        "create", "rolebinding", "scc", "-n", namespace, "--role=scc", f"--serviceaccount={namespace}:{account}"
    )


def _admitted_as(sandbox, namespace, user):
    container = {"name": "a", "image": "busybox", "resources": {"limits": {"cpu": "10m", "memory": "16Mi"}}}
    container["securityContext"] = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    context = {"runAsNonRoot": True, "runAsUser": user, "seccompProfile": {"type": "RuntimeDefault"}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}}
    pod["spec"] = {"containers": [container], "securityContext": context}
    try:
        stored = sandbox.kubectl("create", "-n", namespace, "--dry-run=server", "-ojson", "-f-", stdin=json.dumps(pod))
    except SetupError:
        return None
    return json.loads(stored)["spec"]["securityContext"].get("runAsUser", 0)


class DistantServer(Proxy):
    """Holds each request back for `latency` seconds, and counts the lists of unrelated kinds by their paths."""

    request_queue_size = 128

    def __init__(self, upstream_kubeconfig, folder, latency=0.0):
        super().__init__(kubeconfig.open_cluster(upstream_kubeconfig).client.endpoint)
        self.latency = latency
        self.unrelated_lists = collections.Counter()
        self.most_in_flight = 0
        self._in_flight = []
        self.kubeconfig = self.write_kubeconfig(folder / f"distant-{self.server_port}", {"token": "unused"})

    def arrives(self, verb, address):
        path = urllib.parse.urlsplit(address).path
        if verb == "list" and UNRELATED_GROUP in path and path.rpartition("/")[2].startswith("thing"):
            self.unrelated_lists[path] += 1
        self._in_flight.append(path)
        self.most_in_flight = max(self.most_in_flight, len(self._in_flight))
        time.sleep(self.latency)
        self._in_flight.remove(path)
