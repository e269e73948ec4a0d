"""Real runs of `scenarios/unproven.py`, in a namespace that was there before and stays."""

import uuid

import pytest

from tests.support import clusters
from tests.support.folders import SCENARIOS

RETAINED = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "retained"},
    "provisioner": "kubernetes.io/host-path",
    "reclaimPolicy": "Retain",
}


@pytest.fixture(scope="module")
def namespace(sandbox):
    with clusters.new_namespace(sandbox) as name:
        about = {"kind": "Pod", "name": "yesterday", "namespace": name, "uid": str(uuid.uuid4())}
        event = {"apiVersion": "v1", "kind": "Event", "reason": "Started", "involvedObject": about}
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
        claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": spec}
        clusters.create(
            sandbox,
            RETAINED,
            event | {"metadata": {"name": "yesterday.1", "namespace": name}},
            claim | {"metadata": {"name": "data-borrows-0", "namespace": name, "labels": {"app": "borrows"}}},
        )
        try:
            yield name
        finally:
            sandbox.kubectl("delete", "storageclass/retained")


@pytest.fixture(scope="module")
def result(sandbox, namespace, nightrig_for_module):
    conf = f'{{"namespace": "{namespace}"}}'
    return nightrig_for_module("run", SCENARIOS / "unproven.py", "--kubeconfig", sandbox.kubeconfig, "--conf", conf)


def step(result, task_id, dag_id="unproven"):
    (found,) = [each for each in result.record(dag_id).steps if each.task_id == task_id]
    return found


def test_events_of_an_earlier_object_of_that_name_do_not_count(result):
    assert step(result, "earlier_object.started").status == "passed"
    assert step(result, "earlier_object.again").status == "failed"
    assert step(result, "earlier_run.wait").status == "failed"


def test_the_log_of_a_pod_that_is_gone_is_not_an_empty_log(result):
    verify = step(result, "log_is_gone.verify")
    assert verify.status == "error"
    assert verify.summary.startswith("Cannot tell what Pod/gone logged")


@pytest.mark.parametrize(
    ("task_id", "remark"),
    [
        ("never_seen.wait", "Never saw Pod/mistyped"),
        ("never_seen.wait", "Never saw Job/absent"),
        ("no_event.wait", "Did not find Pod/mistyped"),
    ],
)
def test_a_wait_for_absence_says_what_it_never_saw(result, task_id, remark):
    assert step(result, task_id).status == "passed"
    assert remark in step(result, task_id).summary


def test_the_claims_and_volumes_of_stateful_sets_go_but_not_one_that_was_there_before(sandbox, namespace, result):
    assert result.statuses("unproven")["T volumes"] == "passed"
    assert step(result, "cleanup").summary.endswith("nothing is left.")
    claims = clusters.get(sandbox, "pvc", "--namespace", namespace)["items"]
    assert [each["metadata"]["name"] for each in claims] == ["data-borrows-0"]
    bound_to = [each["spec"].get("claimRef", {}) for each in clusters.get(sandbox, "pv")["items"]]
    assert [each["name"] for each in bound_to if each.get("namespace") == namespace] == ["data-borrows-0"]


def test_a_users_failure_callback_runs_beside_ours(result):
    assert (result.out.parent / "callback.txt").exists()
    assert "ZeroDivisionError" in step(result, "foreign").summary


def test_preflight_refuses_each_field_that_the_schema_lacks(result):
    lines = step(result, "preflight", "mistyped").summary.splitlines()
    assert [line.partition("could never fire. ")[2] for line in lines] == [
        "Pod has no field 'phse' in status. Did you mean 'phase'? Correct it.",
        "Pod has no field 'terminatd' in status.containerStatuses[*].state. Did you mean 'terminated'? Correct it.",
        "Pod has no field 'ready' in status.containerStatuses. It is a list. Correct it.",
        "Pod has no field 'tpye' in status.conditions[*]. Did you mean 'type'? Correct it.",
        "MPIJob has no field 'startTim' in status. Did you mean 'startTime'? Correct it.",
    ]


def test_preflight_checks_also_watch(result):
    assert "Task wait: The cluster does not serve rayjob" in step(result, "preflight", "unserved_guard").summary
