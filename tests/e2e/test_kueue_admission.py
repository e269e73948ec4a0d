"""`kueue_admission` with both sizes of rights, beside a site's own queue, and cut short."""

import json
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from nightrig.platforms.kueue.spec import QUEUE_LABEL
from nightrig.sandbox import parse_addon
from tests.support import clusters, production, site
from tests.support.breaking.faults import alters

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1800), pytest.mark.usefixtures("kueue")]

DAG = "kueue_admission"
ALL_PASS = dict.fromkeys(["Q1", "Q2", "Q3", "Q4", "Q5", "Q6", "Q7", "Q8 MPIJob", "Q8 AppWrapper"], "passed")
QUEUE_KINDS = "clusterqueues,resourceflavors,workloadpriorityclasses"
SIDECAR = """[
    JSONPatch{op: 'copy', from: '/spec/template/spec/containers', path: '/spec/template/spec/initContainers'},
    JSONPatch{op: 'add', path: '/spec/template/spec/initContainers/0/name', value: 'sidecar'},
    JSONPatch{op: 'add', path: '/spec/template/spec/initContainers/0/restartPolicy', value: 'Always'},
    JSONPatch{op: 'add', path: '/spec/template/spec/initContainers/0/command', value: ['sleep', '1000']}]"""


@pytest.fixture(scope="module")
def kueue(sandbox):
    with production.kueue(sandbox):
        yield


def statuses(result, dag_id=DAG):
    """Without the TrainJob's, which depends on whether an earlier test has installed Trainer."""
    assert {step.subject for step in result.record(dag_id).problems} <= {"TrainJob"}
    return {check: status for check, status in result.statuses(dag_id).items() if check != "Q8 TrainJob"}


def workloads_of(record):
    return [each for each in record.evidence.objects if each["kind"] == "Workload"]


def test_it_passes_whole_under_the_cluster_role_in_a_restricted_namespace(sandbox, nightrig, tmp_path):
    with site.under_the_cluster_role(sandbox, tmp_path) as kubeconfig:
        flags = site.profile(tmp_path, namespace_labels=site.RESTRICTED)
        result = nightrig("run", DAG, *flags, "--kubeconfig", kubeconfig)
    assert statuses(result, f"{DAG}__site") == ALL_PASS
    record = result.record(f"{DAG}__site")
    assert all(each.images for each in record.platform.controllers)
    assert clusters.leftovers(sandbox, record) == []


def test_in_v1beta1_a_sites_queue_priority_sidecar_and_defaults_change_nothing(sandbox, nightrig, tmp_path):
    with clusters.new_namespace(sandbox) as namespace, production.queue(sandbox, namespace):
        defaults = {"type": "Container", "default": {"cpu": "50m", "memory": "100Mi", "ephemeral-storage": "1Gi"}}
        limits = {"apiVersion": "v1", "kind": "LimitRange", "spec": {"limits": [defaults]}}
        limits["metadata"] = {"name": "site", "namespace": namespace}
        high = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 100}
        labels = {QUEUE_LABEL: production.QUEUE, "kueue.x-k8s.io/priority-class": "absent"}
        flags = site.profile(tmp_path, namespace=namespace, labels=labels, priority_class=namespace)
        with (
            production.present(sandbox, limits, high | {"metadata": {"name": namespace}}),
            alters("jobs", "", SIDECAR, when="!has(object.metadata.ownerReferences)", on=["CREATE"])(
                sandbox, namespace
            ),
        ):
            conf = json.dumps({"api_version": "v1beta1"})
            result = nightrig("run", DAG, "--conf", conf, *flags, "--kubeconfig", sandbox.kubeconfig)
        record = result.record(f"{DAG}__site")
        assert clusters.leftovers(sandbox, record) == [f"LocalQueue/{production.QUEUE}"]
    assert statuses(result, f"{DAG}__site") == ALL_PASS
    assert all(each["spec"]["queueName"].startswith("nightrig-") for each in workloads_of(record))
    assert any("initContainers" in each["spec"]["podSets"][0]["template"]["spec"] for each in workloads_of(record))
    assert "apiVersion: kueue.x-k8s.io/v1beta1" in result.file(f"{DAG}__site", "record.json")


def test_under_the_role_it_uses_a_full_queue_of_the_site_and_preempts_nothing(sandbox, nightrig, tmp_path):
    with site.locked_down_namespace(sandbox) as namespace, production.queue(sandbox, namespace, cpu="10m"):
        as_tenant = ["--kubeconfig", site.under_the_role(sandbox, namespace, tmp_path)]
        refused = nightrig("run", DAG, *site.profile(tmp_path, namespace=namespace), *as_tenant)
        assert (refused.code, "no profile names one" in refused.output) == (2, True)

        preempting = json.dumps({"spec": {"preemption": {"withinClusterQueue": "LowerPriority"}}})
        sandbox.kubectl("patch", "clusterqueue", namespace, "--type=merge", "--patch", preempting)
        lowest = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "WorkloadPriorityClass", "value": -100}
        container = {"name": "main", "image": "busybox", "resources": {"limits": {"cpu": "10m", "memory": "16Mi"}}}
        theirs = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "theirs", "namespace": namespace}}
        theirs["metadata"]["labels"] = {QUEUE_LABEL: production.QUEUE, "kueue.x-k8s.io/priority-class": namespace}
        theirs["spec"] = {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
        with production.present(sandbox, lowest | {"metadata": {"name": namespace}}, theirs):
            sandbox.kubectl("wait", "-n", namespace, "job/theirs", "--for=jsonpath={.spec.suspend}=false")
            before = clusters.get(sandbox, "-n", namespace, "workloads")["items"]
            flags = site.profile(tmp_path, namespace=namespace, labels={QUEUE_LABEL: production.QUEUE})
            result = nightrig("run", DAG, *flags, *as_tenant)
            assert clusters.get(sandbox, "-n", namespace, "workloads")["items"] == before

    needs_its_own = dict.fromkeys(["Q3", "Q4", "Q5", "Q6", "Q7"], "not_applicable")
    assert statuses(result, f"{DAG}__site") == ALL_PASS | needs_its_own
    record = result.record(f"{DAG}__site")
    assert all("resources: [clusterqueues" in each.summary for each in record.checks if each.id in needs_its_own)
    assert {each["spec"]["queueName"] for each in workloads_of(record)} == {production.QUEUE}


def test_its_queues_go_after_ctrl_c_and_the_janitor_removes_them_after_a_kill(sandbox, nightrig):
    env = {"NIGHTRIG_DEPLOYMENT": f"test-{uuid.uuid4().hex[:8]}", "NIGHTRIG_EXPIRY_HOURS": "0.0001"}
    selector = f"nightrig.io/deployment={env['NIGHTRIG_DEPLOYMENT']}"

    def left_after(sent):
        running = nightrig.start("run", DAG, "--conf", '{"checks": "Q7"}', "--kubeconfig", sandbox.kubeconfig, env=env)
        running.read_until("Q2 A job")
        running.process.send_signal(sent)
        running.finish()
        return left()

    def left():
        return {each["kind"] for each in clusters.get(sandbox, f"{QUEUE_KINDS},namespaces", "-l", selector)["items"]}

    assert left_after(signal.SIGINT) == set()
    assert left_after(signal.SIGKILL) == {"ClusterQueue", "ResourceFlavor", "WorkloadPriorityClass", "Namespace"}
    assert nightrig("run", "janitor", "--kubeconfig", sandbox.kubeconfig, env=env).code == 0
    assert left() == set()


def test_it_passes_ten_times_with_two_runs_at_once(sandbox, nightrig):
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: nightrig("run", DAG, "--kubeconfig", sandbox.kubeconfig), range(10)))
    assert [statuses(each) for each in results] == [ALL_PASS] * 10
    assert [left for each in results for left in clusters.leftovers(sandbox, each.record(DAG))] == []


def test_a_trainjob_that_kueue_cannot_start_fails_at_once_with_kueues_own_error(sandbox, nightrig):
    sandbox.install([parse_addon("trainer")])
    result = nightrig("run", DAG, "--kubeconfig", sandbox.kubeconfig)
    (step,) = result.record(DAG).problems
    assert (result.code, step.task_id, step.status) == (1, "TrainJob.startable", "failed")
    assert statuses(result) == ALL_PASS
    assert "kueue runtime patch not found" in result.file(DAG, "report.html").partition('id="checks"')[0]
    assert clusters.leftovers(sandbox, result.record(DAG)) == []
