"""OpenShift's ways, imitated with CRDs and admission policies. OpenShift itself is untested."""

import json

import pytest

from nightrig.kube import leftovers
from nightrig.kube.api import kubeconfig
from nightrig.kube.ownership import Owner
from tests.support import clusters, production, site

JOB = """
from nightrig import ApplyOperator, ConditionSensor, VerifyOperator, scenario

def job(params):
    container = {"name": "main", "image": "busybox", "command": ["id", "-u"], "securityContext": params["container"]}
    pod = {"restartPolicy": "Never", "securityContext": {"runAsUser": 1000, "fsGroup": 1000}, "containers": [container]}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "who"}, "spec": {"template": {"spec": pod}}}

@scenario(checks={"U1": "It runs"}, params={"container": {}})
def who():
    made = ApplyOperator(task_id="submit", check="U1", manifest=job)
    done = ConditionSensor(task_id="done", check="U1", resource=made.output, until="condition=Complete")
    VerifyOperator(task_id="user", check="U1", resource=done.output, verify=lambda job, logs: "".join(logs.values()))

who()
"""


@pytest.fixture(scope="module")
def namespace(sandbox):
    with clusters.new_namespace(sandbox) as name, production.openshift(sandbox, name):
        yield name


@pytest.fixture
def run(sandbox, nightrig, namespace, tmp_path):
    (tmp_path / "who.py").write_text(JOB)
    as_tenant = ["--kubeconfig", site.under_the_role(sandbox, namespace, tmp_path)]

    def command(*words, conf=None, **settings):
        flags = site.profile(tmp_path, namespace=namespace, own_scenarios="who", **settings)
        return nightrig(*words, "--conf", json.dumps(conf or {}), *flags, *as_tenant)

    return command


@pytest.mark.parametrize(
    ("settings", "user"), [({}, "54321"), pytest.param({"run_as_user": 50007}, "50007", marks=pytest.mark.soak)]
)
def test_pods_run_as_the_clusters_user_or_the_profiles(run, settings, user):
    result = run("run", "who.py", **settings)
    assert [step.summary.strip() for step in result.record("who__site").steps if step.task_id == "user"] == [user]


def test_a_container_that_keeps_its_own_user_is_told_which_permission_to_grant(run, namespace):
    own = {"container": {"runAsUser": 1000}, "timeout": 5}
    (step,) = run("run", "who.py", conf=own).record("who__site").problems
    assert f"add-scc-to-user nonroot-v2 --serviceaccount SERVICE_ACCOUNT --namespace {namespace}" in step.causes[0]


@pytest.mark.soak
def test_the_real_mpi_job_is_not_applicable_until_its_service_account_has_the_scc(sandbox, run, namespace):
    sandbox.kubectl("create", "serviceaccount", "mpi", "-n", namespace)
    cure = f"oc adm policy add-scc-to-user nonroot-v2 --serviceaccount mpi --namespace {namespace}"

    before = run("doctor", "mpijob_lifecycle", service_account="mpi")
    result = run("run", "mpijob_lifecycle", service_account="mpi")
    production.grant_nonroot(sandbox, namespace, "mpi")
    after = run("doctor", "mpijob_lifecycle", service_account="mpi")

    assert (before.code, cure in before.output, result.code, after.code, "nonroot" in after.output) == (
        0,
        True,
        0,
        0,
        False,
    )
    (m12,) = [each for each in result.record("mpijob_lifecycle__site").checks if each.id == "M12"]
    assert (m12.status, cure in m12.summary) == ("not_applicable", True)
    assert result.statuses("mpijob_lifecycle__site")["M11 suspends"] == "passed"


def test_a_project_is_not_among_a_runs_objects(sandbox, namespace):
    owner, cluster = Owner("projects", namespace), kubeconfig.open_cluster(sandbox.kubeconfig)
    project = owner.mark(
        {"apiVersion": "project.openshift.io/v1", "kind": "Project", "metadata": {"name": owner.namespace}}
    )
    with production.present(sandbox, project, project | {"apiVersion": "v1", "kind": "Namespace"}):
        (remains,) = [each for each in leftovers.find(cluster, "") if each.key == owner.key]
        for found in (remains.objects, cluster.list_all("", owner.selector)):
            assert [each["kind"] for each in found] == ["Namespace"]
