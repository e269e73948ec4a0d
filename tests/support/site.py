"""A shared cluster's ways, set up on the sandbox."""

import contextlib
import uuid

import yaml

from nightrig import paths
from nightrig.kube import manifests
from nightrig.platforms.katib.spec import INJECTION_LABEL
from nightrig.platforms.kueue.spec import QUEUE_LABEL
from tests.support import clusters

RBAC = paths.include() / "rbac"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
# What the docs call enough. It also refuses a container without requests and limits.
QUOTA = "pods=30,requests.cpu=2,requests.memory=4Gi,limits.cpu=22,limits.memory=24Gi,requests.storage=11Gi"
NEEDS_POD_STATUS = {"M5", "M6", "M8"}  # The real job serves M7 and M9 as well.
POD_STATUS = '{apiGroups: [""], resources: [pods/status], verbs: [patch]}'
SITES_OWN = {
    "ResourceQuota/site",
    *("ServiceAccount/jobs", "ServiceAccount/nightrig", "Role/nightrig", "RoleBinding/nightrig"),
}


@contextlib.contextmanager
def locked_down_namespace(sandbox):
    with clusters.new_namespace(sandbox) as name:
        labels = {**RESTRICTED, INJECTION_LABEL: "enabled"}
        sandbox.kubectl("label", "namespace", name, *map("=".join, labels.items()))
        sandbox.kubectl("create", "quota", "site", "-n", name, f"--hard={QUOTA}")
        sandbox.kubectl("wait", "-n", name, "quota/site", "--for=jsonpath={.status.used}", "--timeout=120s")
        yield name


def under_the_role(sandbox, namespace, folder):
    """A kubeconfig for the smaller RBAC."""
    sandbox.kubectl("apply", "--namespace", namespace, "--filename", str(RBAC / "namespace.yaml"))
    return _as_nightrig(sandbox, namespace, folder)


@contextlib.contextmanager
def under_the_cluster_role(sandbox, folder):
    sandbox.kubectl("apply", "--filename", str(RBAC / "cluster.yaml"))
    try:
        yield _as_nightrig(sandbox, "nightrig", folder)
    finally:
        sandbox.kubectl("delete", "--filename", str(RBAC / "cluster.yaml"))


def profile(folder, **settings):
    """The flags for a cluster `site` with these settings."""
    file = folder / f"profiles-{uuid.uuid4().hex[:6]}.yaml"
    file.write_text(yaml.safe_dump({"clusters": {"site": {"connection": "site", **settings}}}))
    return ["--profiles", file, "--profile", "site"]


def never_passed(record):
    return {check.id for check in record.checks} - {check.id for check in record.checks if check.status == "passed"}


def queued_kinds(record):
    """The kinds of the run's objects that name a queue."""
    return {each["kind"] for each in record.evidence.objects if QUEUE_LABEL in each["metadata"].get("labels", {})}


def mpijob_with_a_secret():
    """A user's file: a Secret, and a job whose launcher needs it."""
    (job,) = [each.body for each in manifests.load(paths.include() / "manifests/mpijob_lifecycle/pi.yaml")]
    job["metadata"] = {"name": "with-secret"}
    job["spec"]["mpiReplicaSpecs"].pop("Worker")
    (launcher,) = job["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]["containers"]
    launcher |= {"command": ["sh", "-c", 'test -n "$TOKEN"'], "envFrom": [{"secretRef": {"name": "token"}}]}
    return [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "token"}, "stringData": {"TOKEN": "hunter22"}},
        job,
    ]


def _as_nightrig(sandbox, namespace, folder):
    token = sandbox.kubectl("create", "token", "nightrig", "-n", namespace, "--duration=3h").strip()
    return clusters.kubeconfig_with(sandbox, folder / f"kubeconfig-{namespace}", {"token": token})
