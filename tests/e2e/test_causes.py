"""One real run of `scenarios/crashing.py`, and of MPIJobs that crash, end at once or are rejected."""

import json

import pytest
import yaml

from tests.support.folders import SCENARIOS

DAG = "mpijob_lifecycle"


def mpijob(name, script, **worker):
    def role(command, **fields):
        container = {"name": "main", "image": "busybox", "command": ["sh", "-c", command], **fields}
        return {"replicas": 1, "template": {"spec": {"terminationGracePeriodSeconds": 0, "containers": [container]}}}

    spec = {
        "runPolicy": {"backoffLimit": 1, "cleanPodPolicy": "All"},
        "mpiReplicaSpecs": {"Launcher": role(script), "Worker": role("sleep 600", **worker)},
    }
    return {"apiVersion": "kubeflow.org/v2beta1", "kind": "MPIJob", "metadata": {"name": name}, "spec": spec}


@pytest.fixture(scope="module")
def result(sandbox, nightrig_for_module):
    jobs = [
        mpijob("crashes", "echo no $((6 * 7)) here >&2; exit 5"),
        mpijob("quick", "true"),
        mpijob("rejected", "true", volumeMounts=[{"name": "absent", "mountPath": "/data"}]),
    ]
    (nightrig_for_module.folder / "jobs.yaml").write_text(yaml.safe_dump_all(jobs))
    conf = json.dumps({"jobs": "jobs.yaml"})
    return nightrig_for_module(
        "run", DAG, SCENARIOS / "crashing.py", "--conf", conf, "--kubeconfig", sandbox.kubeconfig
    )


def problem(result, subject, dag_id=DAG):
    (step,) = [each for each in result.record(dag_id).problems if each.subject == subject]
    return step


def test_a_launcher_that_was_deleted_has_its_last_lines_as_the_only_cause(result):
    (cause,) = problem(result, "crashes").causes
    assert cause.endswith("exited with code 5:\nno 42 here")


def test_so_has_any_jobs_pod_in_a_deferred_wait_with_its_secrets_hidden(result):
    (cause,) = problem(result, "deferred", "crashing").causes
    assert cause.endswith("exited with code 3:\nbad key <redacted>")
    assert "7-marmalade" not in result.file("crashing", "record.json") + result.output


def test_a_check_on_no_object_is_not_blamed_on_a_neighbour(result):
    assert problem(result, "unrelated", "crashing").causes == []


@pytest.mark.parametrize(("subject", "count"), [("pi", 2), ("quick", 1)])
def test_m2_sees_the_workers_of_a_job_that_is_over(result, subject, count):
    said = {(step.task_id, step.subject): step.summary for step in result.record(DAG).steps}
    assert said["real.parts_controlled", subject].endswith(f"and {count} worker pods.")
    assert "not seen" not in said["real.wired", subject]


def test_a_rejected_job_fails_with_the_servers_message_and_is_not_waited_for(result):
    step = problem(result, "rejected")
    assert step.check == "M2"
    assert "keeps rejecting" in step.summary
    assert "volumeMounts[0].name: Not found" in step.summary
    assert result.statuses(DAG)["M12 rejected"] == "not_run"
