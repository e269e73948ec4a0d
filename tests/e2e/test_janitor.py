"""The janitor, on leftovers of a deployment that is each test's own."""

import json
import shlex
import time
import uuid

import psutil
import pytest

from nightrig.kube import leftovers
from nightrig.kube.ownership import DAG_LABEL, DEPLOYMENT_LABEL, EXPIRY_LABEL, RUN_LABEL
from nightrig.runtime import janitor
from tests.support import clusters
from tests.support.folders import SCENARIOS
from tests.support.service.rest import eventually

FINALIZER = "example.com/never-done"
AT_ONCE = {"NIGHTRIG_EXPIRY_HOURS": "0.0001"}


def marked(kind, name, run, deployment, *, namespace=None, expires=1, **metadata):
    labels = {DAG_LABEL: "killed", RUN_LABEL: run, DEPLOYMENT_LABEL: deployment, EXPIRY_LABEL: str(expires)}
    placed = {"namespace": namespace} if namespace else {}
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": labels, **placed, **metadata}}


def reasons(*made, is_running=lambda remains: False):
    return janitor.reasons_to_spare(leftovers.by_run(made), "ours", 100, is_running)


def test_a_run_is_spared_until_its_last_object_has_expired_and_it_is_over():
    old, new = marked("Pod", "a", "r", "ours"), marked("Pod", "b", "r", "ours", expires=101)
    assert reasons(old) == [""]
    assert reasons(old, new) == reasons(marked("Pod", "a", "r", "ours", expires="soon")) == ["it has not expired"]
    assert reasons(old, is_running=lambda remains: True) == ["it is still running"]


def test_a_namespace_stays_while_another_run_uses_it():
    guest = marked("Pod", "a", "later", "ours", namespace="kept", expires=101)
    assert reasons(marked("Namespace", "kept", "r", "ours"), guest)[0] == "another run uses its namespace"


@pytest.fixture
def deployment():
    return f"test-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def command(sandbox, nightrig, deployment):
    def start(scenario, env=(), **conf):
        flags = ["--conf", json.dumps(conf), "--kubeconfig", sandbox.kubeconfig]
        return nightrig.start("run", scenario, *flags, env={"NIGHTRIG_DEPLOYMENT": deployment, **dict(env)})

    return start


def test_it_removes_only_what_is_ours_and_expired_and_names_what_is_stuck(sandbox, command, deployment):
    def there():
        return {each["metadata"]["name"]: each for each in clusters.get(sandbox, "-n", shared, "configmaps")["items"]}

    with clusters.new_namespace(sandbox) as shared:
        foreign = marked("ConfigMap", "foreign", "a", deployment, namespace=shared)
        del foreign["metadata"]["labels"][EXPIRY_LABEL]
        clusters.create(
            sandbox,
            foreign,
            marked("ConfigMap", "expired", "a", deployment, namespace=shared),
            marked("ConfigMap", "young", "b", deployment, namespace=shared, expires=int(time.time()) + 3600),
            marked("ConfigMap", "theirs", "c", f"{deployment}-other", namespace=shared),
            marked("Namespace", deployment, "d", deployment),
            marked("ConfigMap", "stuck", "d", deployment, namespace=deployment, finalizers=[FINALIZER]),
        )
        before = there()
        try:
            dry = command("janitor", dry_run=True).finish()
            assert (dry.code, there()) == (0, before)
            assert "ConfigMap/expired" in dry.record("janitor").checks[0].summary

            result = command("janitor", timeout=5).finish()
            assert result.code == 1
            assert there() == {name: each for name, each in before.items() if name != "expired"}
            held = f"ConfigMap/stuck in namespace {deployment} is held by the finalizer {FINALIZER}."
            assert result.record("janitor").problems[0].causes == [held]
            assert clusters.get(sandbox, "-n", deployment, "configmap/stuck")["metadata"]["finalizers"] == [FINALIZER]
            assert clusters.get(sandbox, "namespace", deployment)["status"]["phase"] == "Active"
        finally:
            release = '{"metadata": {"finalizers": null}}'
            sandbox.kubectl("patch", "-n", deployment, "configmap/stuck", "--type=merge", "--patch", release)
            sandbox.kubectl("delete", "namespace", deployment, "--wait=false")


@pytest.mark.soak
def test_it_removes_what_killed_runs_left_with_their_operators_finalizers(sandbox, command, deployment):
    def ours(kinds):
        return clusters.get(sandbox, kinds, "--all-namespaces", "-l", f"{DEPLOYMENT_LABEL}={deployment}")["items"]

    for scenario, kind in (("mcad_mnist", "appwrappers"), ("katib_e2e", "experiments")):
        running = command(scenario, AT_ONCE)
        eventually(lambda kind=kind: any(each["metadata"].get("finalizers") for each in ours(kind)), "a finalizer")
        command_itself = psutil.Process(running.process.pid)
        for process in (*command_itself.children(recursive=True), command_itself):
            process.kill()
        running.finish()
    assert len(ours("namespaces")) == 2

    result = command("janitor").finish()

    assert result.code == 0
    assert result.record("janitor").checks[0].summary.startswith("Removed 2 of")
    assert ours("namespaces") == []


@pytest.mark.soak
def test_a_failed_run_keeps_its_objects_until_they_expire_and_says_how_to_see_them(sandbox, command):
    waiting = str(SCENARIOS / "waiting.py")
    kept, expired = (command(waiting, env, keep="on_failure", timeout=1).finish() for env in ({}, AT_ONCE))
    assert command("janitor").finish().code == 0

    assert clusters.leftovers(sandbox, expired.record("waiting")) == []
    record = kept.record("waiting")
    (commands,) = [each.text.splitlines() for step in record.steps for each in step.exhibits]
    assert all(line in kept.file("waiting", "report.html") for line in commands)
    printed = [sandbox.kubectl(*shlex.split(line)[1:]) for line in commands]
    assert "never-ready" in printed[2]
    assert clusters.leftovers(sandbox, record) == []


@pytest.mark.soak
def test_a_namesake_that_is_somebody_elses_is_named_and_never_touched(sandbox, command):
    with clusters.new_namespace(sandbox) as shared:
        sandbox.kubectl("create", "configmap", "mnist-mcad", "-n", shared)
        before = clusters.get(sandbox, "-n", shared, "configmap/mnist-mcad")
        result = command("mcad_mnist", AT_ONCE, namespace=shared).finish()
        assert (result.code, "ConfigMap/mnist-mcad already exists" in result.output) == (2, True)
        assert command("janitor", namespace=shared).finish().code == 0
        assert clusters.get(sandbox, "-n", shared, "configmap/mnist-mcad") == before


@pytest.mark.soak
def test_nor_is_one_that_is_in_the_operators_way(sandbox, command):
    with clusters.new_namespace(sandbox) as shared:
        sandbox.kubectl("create", "secret", "generic", "pi-ssh", "-n", shared)
        before = clusters.get(sandbox, "-n", shared, "secret/pi-ssh")
        result = command("mpijob_lifecycle", namespace=shared, timeout=60).finish()
        assert (result.code, "pi-ssh" in result.output) == (1, True)
        assert clusters.get(sandbox, "-n", shared, "secret/pi-ssh") == before
        assert clusters.leftovers(sandbox, result.record("mpijob_lifecycle")) == ["Secret/pi-ssh"]
