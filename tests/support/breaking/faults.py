"""Ways to break the real platform for a while. Each gives a function of the sandbox and the run's namespace, which
is a context manager."""

import contextlib
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

from nightrig.kube.api import kubeconfig
from nightrig.kube.api.kinds import Target
from tests.support import clusters

_NAME = "(has(request.name) ? request.name : object.metadata.?generateName.orValue(''))"


def without_verb(role, resource, verb):
    @contextlib.contextmanager
    def fault(sandbox, namespace):
        rules = clusters.get(sandbox, "clusterrole", role)["rules"]
        single = [{**each, "resources": [name]} for each in rules for name in each["resources"]]
        for each in single:
            each["verbs"] = [name for name in each["verbs"] if (*each["resources"], name) != (resource, verb)]
        fewer = [each for each in single if each["verbs"]]
        with _patched(sandbox, ["clusterrole", role], {"rules": fewer}, {"rules": rules}):
            yield

    return fault


def without(resource):
    return lambda sandbox, namespace: clusters.without(sandbox, resource)


def scaled_to_zero(place):
    @contextlib.contextmanager
    def fault(sandbox, namespace):
        home, name = place.split("/")
        deployment = ["-n", home, f"deployment/{name}"]
        labels = clusters.get(sandbox, *deployment)["spec"]["selector"]["matchLabels"]
        selector = ",".join(map("=".join, labels.items()))
        with _patched(sandbox, deployment, {"spec": {"replicas": 0}}, {"spec": {"replicas": 1}}):
            sandbox.kubectl("wait", "-n", home, "--for=delete", "pods", "-l", selector, "--timeout=300s")
            yield
        sandbox.kubectl("wait", *deployment, "--for=jsonpath={.status.readyReplicas}=1", "--timeout=300s")

    return fault


def restarted(place):
    @contextlib.contextmanager
    def fault(sandbox, namespace):
        with scaled_to_zero(place)(sandbox, namespace):
            pass
        yield

    return fault


def served_only_as(definition, version):
    @contextlib.contextmanager
    def fault(sandbox, namespace):
        (stored,) = clusters.get(sandbox, "crd", definition)["spec"]["versions"]
        changed = [{**stored, "served": False}, {**stored, "name": version, "storage": False}]
        with _patched(sandbox, ["crd", definition], {"spec": {"versions": changed}}, {"spec": {"versions": [stored]}}):
            yield

    return fault


def quota(limit):
    @contextlib.contextmanager
    def fault(sandbox, namespace):
        sandbox.kubectl("create", "quota", "few", "-n", namespace, f"--hard={limit}")
        yield
        sandbox.kubectl("delete", "quota", "few", "-n", namespace)

    return fault


def unlabelled(label):
    @contextlib.contextmanager
    def fault(sandbox, namespace):
        sandbox.kubectl("label", "namespace", namespace, f"{label}-")
        yield

    return fault


def deleted(kind, prefix):
    @contextlib.contextmanager
    def fault(sandbox, namespace):
        names = [each["metadata"]["name"] for each in clusters.get(sandbox, "-n", namespace, kind)["items"]]
        (name,) = [each for each in names if each.startswith(prefix)]
        sandbox.kubectl("delete", "-n", namespace, kind, name, "--wait=false")
        yield

    return fault


def once_there_is(kind, prefix, later):
    """The fault `later`, from the moment at which the run has got as far as such an object."""

    @contextlib.contextmanager
    def fault(sandbox, namespace):
        cluster, over = kubeconfig.open_cluster(sandbox.kubeconfig), threading.Event()
        target = Target(cluster.kinds.named(kind), namespace)

        def strike():
            while not over.wait(0.5):
                if any(each["metadata"]["name"].startswith(prefix) for each in cluster.iter_objects(target)):
                    with later(sandbox, namespace):
                        over.wait()

        with ThreadPoolExecutor(1) as pool:
            struck = pool.submit(strike)
            try:
                yield
            finally:
                over.set()
        struck.result()

    return fault


def denies(operation, resource, prefix, when="true"):
    """Admission refuses this operation on the objects whose names begin so."""
    rule = {"validations": [{"expression": "false", "message": "not on this platform"}]}
    return _policy("Validating", "v1", [operation], resource, prefix, when, rule, {"validationActions": ["Deny"]})


def alters(resource, prefix, *patches, when="true", on=("CREATE", "UPDATE")):
    """Admission changes the objects whose names begin so. Each patch is CEL, for a list of JSON patch operations."""
    mutations = [{"patchType": "JSONPatch", "jsonPatch": {"expression": each}} for each in patches]
    rule = {"mutations": mutations, "reinvocationPolicy": "Never"}
    return _policy("Mutating", "v1beta1", on, resource, prefix, when, rule, {})


def put(path, value):
    return f"[JSONPatch{{op: 'add', path: '{path}', value: {json.dumps(value)}}}]"


def drop(path):
    return f"[JSONPatch{{op: 'remove', path: '{path}'}}]"


def in_condition(kind, field, value):
    patch = f"JSONPatch{{op: 'add', path: '/status/conditions/' + string(i) + '/{field}', value: '{value}'}}"
    return f"object.status.conditions.transformList(i, each, each.type == '{kind}', {patch})"


def has_condition(kind):
    return f"object.status.?conditions.orValue([]).exists(each, each.type == '{kind}' && each.status == 'True')"


def _policy(sort, version, operations, resource, prefix, when, rule, actions):
    """The API server takes a policy up within a second, long before a run has loaded Airflow."""

    @contextlib.contextmanager
    def fault(sandbox, namespace):
        assert namespace, "a policy must be kept to one run's namespace"
        name, kind = f"broken-{uuid.uuid4().hex[:8]}", f"{sort}AdmissionPolicy"
        head = {"apiVersion": f"admissionregistration.k8s.io/{version}", "metadata": {"name": name}}
        about = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": [resource]}
        here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
        spec = {
            "matchConstraints": {"resourceRules": [about], "namespaceSelector": here},
            "matchConditions": [{"name": "ours", "expression": f"{_NAME}.startsWith('{prefix}') && ({when})"}],
        }
        policy = {**head, "kind": kind, "spec": spec | rule}
        clusters.create(sandbox, policy, {**head, "kind": f"{kind}Binding", "spec": {"policyName": name, **actions}})
        try:
            yield
        finally:
            sandbox.kubectl("delete", f"{kind}Binding/{name}", f"{kind}/{name}")

    return fault


@contextlib.contextmanager
def _patched(sandbox, resource, change, cure):
    sandbox.kubectl("patch", *resource, "--type=merge", "--patch", json.dumps(change))
    try:
        yield
    finally:
        sandbox.kubectl("patch", *resource, "--type=merge", "--patch", json.dumps(cure))
