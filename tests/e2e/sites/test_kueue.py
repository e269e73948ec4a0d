"""Scenarios under a profile with a queue, against the real Kueue."""

import json

import pytest
import yaml

from nightrig.kube.api import kubeconfig
from nightrig.platforms.kueue.spec import QUEUE_LABEL
from tests.support import clusters, production, site
from tests.support.breaking.experiments import experiment

QUEUED = {QUEUE_LABEL: production.QUEUE}
ONE_JOB = """
from nightrig import ApplyOperator, ConditionSensor, scenario

JOB = '''
apiVersion: batch/v1
kind: Job
metadata: {name: large}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: busybox, command: ["true"], resources: {limits: {cpu: 200m, memory: 16Mi}}}]
'''

@scenario(checks={"J1": "The Job completes"})
def one_job():
    job = ApplyOperator(task_id="submit", check="J1", manifest=JOB)
    ConditionSensor(task_id="done", check="J1", resource=job.output, until="condition=Complete", timeout=8)

one_job()
"""


@pytest.fixture
def namespace(sandbox):
    with site.locked_down_namespace(sandbox) as name:
        yield name


@pytest.fixture
def as_tenant(sandbox, namespace, tmp_path):
    return ["--kubeconfig", site.under_the_role(sandbox, namespace, tmp_path)]


def test_a_queue_on_a_cluster_with_no_kueue_is_refused_in_preflight(sandbox, nightrig, namespace, as_tenant, tmp_path):
    result = nightrig(
        "run", "mpijob_lifecycle", *site.profile(tmp_path, namespace=namespace, labels=QUEUED), *as_tenant
    )
    (step,) = result.record("mpijob_lifecycle__site").problems
    assert (result.code, step.task_id) == (2, "preflight")
    assert "names the queue nightly, but the cluster has no Kueue" in step.summary


@pytest.fixture(scope="class")
def kueue(sandbox):
    with production.kueue(sandbox):
        yield


@pytest.mark.soak
@pytest.mark.usefixtures("kueue")
class TestWithKueue:
    def test_its_apiservices_answer_and_a_namespace_can_be_deleted(self, sandbox):
        assert "clusterqueues" in sandbox.kubectl("get", "--raw", "/apis/visibility.kueue.x-k8s.io/v1beta2")
        assert kubeconfig.open_cluster(sandbox.kubeconfig).kinds.unavailable_api_services() == []
        with clusters.new_namespace(sandbox) as name:
            pass
        sandbox.kubectl("wait", "--for=delete", f"namespace/{name}", "--timeout=120s")

    def test_a_queue_that_is_absent_or_inactive_is_refused(self, sandbox, nightrig, namespace, as_tenant, tmp_path):
        def said(*connection, **settings):
            result = nightrig("doctor", "mcad_mnist", *site.profile(tmp_path, labels=QUEUED, **settings), *connection)
            assert result.code == 2
            return result.output

        assert f"There is no LocalQueue/nightly in namespace {namespace}" in said(*as_tenant, namespace=namespace)
        assert "There is no LocalQueue/nightly in any namespace" in said("--kubeconfig", sandbox.kubeconfig)
        with production.present(sandbox, production.local_queue(namespace, "absent")):
            sandbox.kubectl("wait", "-n", namespace, "localqueue/nightly", "--for=condition=Active=False")
            assert "admits nothing: ClusterQueueDoesNotExist" in said(*as_tenant, namespace=namespace)

    def test_a_job_that_the_queue_holds_fails_with_kueues_reason(self, sandbox, nightrig, tmp_path):
        (tmp_path / "one_job.py").write_text(ONE_JOB)
        with clusters.new_namespace(sandbox) as namespace, production.queue(sandbox, namespace, cpu="100m"):
            flags = site.profile(tmp_path, namespace=namespace, labels=QUEUED, own_scenarios="one_job")
            result = nightrig(
                "run", "one_job.py", *flags, "--kubeconfig", site.under_the_role(sandbox, namespace, tmp_path)
            )
        (step,) = result.record("one_job__site").problems
        assert "insufficient quota for cpu" in step.causes[0]

    def test_under_the_role_katib_and_mpi_pass_and_only_their_jobs_are_queued(
        self, sandbox, nightrig, namespace, as_tenant, tmp_path
    ):
        """The queue does not cover the ephemeral storage that a Suggestion asks for."""
        limited = {"resources": {"limits": {"cpu": "100m", "memory": "64Mi"}}}
        (tmp_path / "plain.yaml").write_text(*experiment("plain", container=limited).values())
        (tmp_path / "own.yaml").write_text(yaml.safe_dump_all(site.mpijob_with_a_secret()))
        sandbox.kubectl("create", "serviceaccount", "jobs", "-n", namespace)
        settings = {"service_account": "jobs", "node_selector": {"kubernetes.io/os": "linux"}, "timeout": 300}
        flags = [*site.profile(tmp_path, namespace=namespace, labels=QUEUED, **settings), *as_tenant]
        conf = json.dumps({"experiments": "plain.yaml", "jobs": "own.yaml"})
        before = clusters.get(sandbox, "namespace", namespace)

        with production.queue(sandbox, namespace):
            result = nightrig("run", "mpijob_lifecycle", "katib_e2e", "--conf", conf, *flags)

        assert result.code == 0
        katib, mpi = result.record("katib_e2e__site"), result.record("mpijob_lifecycle__site")
        assert site.queued_kinds(katib) == {"Job"}
        assert "MPIJob" in site.queued_kinds(mpi)
        assert result.statuses("mpijob_lifecycle__site")["M12 with-secret"] == "passed"
        assert site.never_passed(mpi) == site.NEEDS_POD_STATUS | {"M11"}
        for check in (each for each in mpi.checks if each.status != "passed"):
            assert check.status == "not_applicable"
            assert ("Kueue owns" if check.id == "M11" else site.POD_STATUS) in check.summary
        assert any("operator's log is not applicable" in each and "pods/log" in each for each in mpi.evidence.omissions)
        pods = [each for each in mpi.evidence.objects if each["kind"] == "Pod"]
        assert {each["spec"]["serviceAccountName"] for each in pods} == {"jobs"}
        assert set(clusters.leftovers(sandbox, mpi)) == site.SITES_OWN
        assert clusters.get(sandbox, "namespace", namespace) == before
