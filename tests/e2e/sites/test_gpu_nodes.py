"""`gpu_nodes` on a fleet of made-up nodes beside the sandbox's real one."""

import json
import signal
import time

import pytest
import yaml

from nightrig.platforms.gpu.spec import SPEC
from tests.support import clusters, gpu_nodes, site
from tests.support.gpu_nodes import RESOURCE, node, report

pytestmark = pytest.mark.soak

DAG = "gpu_nodes"
HEALTHY = dict.fromkeys(SPEC.checks, "passed")
UNCHECKED = dict.fromkeys(SPEC.checks, "not_applicable")
DEAD = dict.fromkeys(SPEC.checks, "not_run") | {"N1": "failed"}


@pytest.fixture(autouse=True)
def _image(sandbox):
    sandbox.install([], images=SPEC.sandbox_images)


@pytest.fixture
def preempting_default(sandbox):
    """A default class with which every pod may preempt those of the class `lowly`."""
    sandbox.kubectl("create", "priorityclass", "usual", "--value=1000", "--global-default")
    sandbox.kubectl("create", "priorityclass", "lowly", "--value=-5", "--preemption-policy=Never")
    yield
    sandbox.kubectl("delete", "priorityclass", "usual", "lowly")


def by_node(record):
    found = {}
    for check in record.checks:
        found.setdefault(check.subject, {})[check.id] = check.status.value
    return found


def said(record, check, subject):
    (step,) = [each for each in record.steps if (each.check, each.subject) == (check, subject)]
    return "\n".join([step.summary, *step.explanation])


def occupy(sandbox, namespace, name, gpus):
    container = {"name": "main", "image": "busybox:1.37", "resources": {"limits": {RESOURCE: gpus}}}
    spec = {"nodeName": name, "containers": [container], "priorityClassName": "lowly"}
    pod = {
        "metadata": {"name": f"on-{name}", "namespace": namespace},
        "spec": spec | {"terminationGracePeriodSeconds": 0},
    }
    clusters.create(sandbox, {"apiVersion": "v1", "kind": "Pod", **pod})


def test_under_the_larger_role_500_dead_nodes_are_red_by_name_and_the_real_one_passes(sandbox, nightrig, tmp_path):
    dead = [node(f"dead-{number:03}", ready=None) for number in range(500)]
    with (
        site.locked_down_namespace(sandbox) as namespace,
        site.under_the_cluster_role(sandbox, tmp_path) as kubeconfig,
        gpu_nodes.registered(sandbox, *dead),
    ):
        conf = json.dumps({"device": "cpu", "namespace": namespace})
        result = nightrig("run", DAG, "--conf", conf, "--kubeconfig", kubeconfig)
        record = result.record(DAG)
        assert set(clusters.leftovers(sandbox, record)) <= site.SITES_OWN

    expected = {each["metadata"]["name"]: DEAD for each in dead} | {"sandbox": HEALTHY | {"N2": "not_applicable"}}
    assert (result.code, by_node(record)) == (1, expected)
    assert "Both pods ran on this node" in said(record, "N5", "sandbox")
    assert len({step.task_id for step in record.steps}) == 11
    assert "N1 The node starts a pod [dead-499]" in result.file(DAG, "junit.xml")
    assert {each.label for each in record.measurements} == {
        "matrix product speed [sandbox]",
        "all-reduce bandwidth [sandbox]",
    }


@pytest.mark.usefixtures("preempting_default")
def test_each_node_of_a_mixed_fleet_gets_its_own_result_and_nothing_is_preempted(sandbox, nightrig, tmp_path):
    def answer(name, request):
        if name == "cut-off" and request["work"] == "reduce":
            return report("reduce", reduction=None, error="DistBackendError: NCCL error: remote process exited")
        return report(request["work"], request["gpus"], gflops=250_000 if name == "slow" else 600_000)

    served = [*map(node, ["busy", "cut-off", "good-1", "good-2", "good-3", "slow"]), node("sick", allocatable=0)]
    served += [node("cordoned", unschedulable=True), node("reserved", taints=[{"key": "x", "effect": "NoSchedule"}])]
    known = [{"scenario": DAG, "check": "N1", "subject": "gone", "reason": "Being repaired.", "until": "2999-01-01"}]
    (tmp_path / "known.yaml").write_text(yaml.safe_dump(known))
    with (
        clusters.new_namespace(sandbox) as others,
        gpu_nodes.claiming_a_gpu(sandbox),
        gpu_nodes.registered(sandbox, *served, node("gone", ready=None), node("mute")),
        gpu_nodes.simulated_kubelets(sandbox, [each["metadata"]["name"] for each in served], answer) as seen,
    ):
        occupy(sandbox, others, "busy", 8)
        occupy(sandbox, others, "good-1", 7)
        conf, env = json.dumps({"max_pods": 4, "gpus": 2}), {"NIGHTRIG_KNOWN_FAILURES": str(tmp_path / "known.yaml")}
        result = nightrig("run", DAG, "--conf", conf, "--kubeconfig", sandbox.kubeconfig, env=env)
        assert len(clusters.get(sandbox, "-n", others, "pods")["items"]) == 2

    record = result.record(DAG)
    assert by_node(record) == {
        **dict.fromkeys(["good-1", "good-2", "good-3", "slow"], HEALTHY),
        **dict.fromkeys(["busy", "cordoned", "reserved"], UNCHECKED),
        **dict.fromkeys(["mute", "sick"], DEAD),
        "gone": DEAD | {"N1": "known_failure"},
        "cut-off": HEALTHY | {"N5": "failed"},
        "sandbox": DEAD | {"N1": "passed", "N2": "failed", "N3": "passed"},
    }
    assert {check.subject for check in record.checks if check.is_blocked} == {"gone"}
    assert "in use (8 of 8)" in said(record, "N1", "busy")
    assert ["1 GPU" in said(record, "N2", "good-1"), "2 GPUs" in said(record, "N2", "good-2")] == [True, True]
    assert record.warnings == ["Far slower than the other nodes of the same model: slow (42%)."]
    assert record.versions["GPU driver"]["570.86"] == ["cut-off", "good-1", "good-2", "good-3", "slow"]
    assert max(map(len, seen)) <= 4
    assert {(pod["spec"]["preemptionPolicy"], pod["spec"]["priority"]) for pods in seen for pod in pods} == {
        ("Never", 0)
    }
    assert (result.code, clusters.leftovers(sandbox, record)) == (1, [])


@pytest.mark.usefixtures("preempting_default")
def test_a_tenant_is_told_what_it_lacks_and_then_learns_from_the_scheduler(sandbox, nightrig, tmp_path):
    with site.locked_down_namespace(sandbox) as namespace, clusters.new_namespace(sandbox) as others:
        as_tenant = ["--kubeconfig", site.under_the_role(sandbox, namespace, tmp_path)]
        refused = nightrig("run", DAG, *site.profile(tmp_path, namespace=namespace, scenarios=[DAG]), *as_tenant)
        assert refused.code == 2
        assert "resources: [nodes], verbs: [get, list]" in refused.output
        assert "PriorityClass with preemptionPolicy: Never" in refused.output

        profile = site.profile(tmp_path, namespace=namespace, scenarios=[DAG], priority_class="lowly")
        sandbox.kubectl("create", "clusterrole", namespace, "--verb=get,list", "--resource=nodes")
        account = f"--serviceaccount={namespace}:nightrig"
        sandbox.kubectl("create", "clusterrolebinding", namespace, f"--clusterrole={namespace}", account)
        try:
            without_gpus = nightrig("run", DAG, *profile, *as_tenant)
            with gpu_nodes.registered(sandbox, node("busy")), gpu_nodes.simulated_kubelets(sandbox, ["busy"], None):
                occupy(sandbox, others, "busy", 8)
                result = nightrig("run", DAG, *profile, *as_tenant)
        finally:
            sandbox.kubectl("delete", "clusterrole,clusterrolebinding", namespace)

    assert (without_gpus.code, f"No node offers {RESOURCE}" in without_gpus.output) == (2, True)
    record = result.record(f"{DAG}__site")
    assert (by_node(record), record.nothing_was_applicable) == ({"busy": UNCHECKED}, True)
    assert f"The scheduler says: Insufficient {RESOURCE}" in said(record, "N1", "busy")
    assert "No node could be checked" in result.output


def test_ctrl_c_leaves_nothing_even_on_a_node_without_a_kubelet(sandbox, nightrig):
    with clusters.new_namespace(sandbox) as namespace:
        conf = json.dumps({"namespace": namespace})
        with gpu_nodes.registered(sandbox, node("mute")):
            running = nightrig.start("run", DAG, "--conf", conf, "--kubeconfig", sandbox.kubeconfig)
            while running.process.poll() is None and not clusters.get(sandbox, "-n", namespace, "pods")["items"]:
                time.sleep(0.5)
            running.process.send_signal(signal.SIGINT)
            result = running.finish()
            assert (result.code, clusters.leftovers(sandbox, result.record(DAG))) == (130, [])
