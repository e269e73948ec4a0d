"""Real faults turn the bundled scenarios red at the right check, with the cause, and nothing is left."""

import json

import pytest
import yaml

from nightrig import paths
from nightrig.kube import manifests
from tests import clusters


def experiment(name, command=None, **objective):
    body = manifests.load(paths.include() / "manifests/katib_e2e")[0].body
    body["metadata"]["name"] = name
    body["spec"]["objective"] |= objective
    container = body["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"]["containers"][0]
    container["command"] += command or []
    return body


@pytest.fixture(scope="module")
def red(sandbox, nightrig_for_module):
    folder = nightrig_for_module.folder
    (folder / "experiments").mkdir()
    for body in (
        experiment("crashing", ["--no-such-option"]),
        experiment("silent", objectiveMetricName="never-printed", additionalMetricNames=[]),
        experiment("easy-goal", goal=100),
    ):
        (folder / "experiments" / f"{body['metadata']['name']}.yaml").write_text(yaml.safe_dump(body))
    (folder / "crash.py").write_text("raise ValueError('the digits are upside down')\n")
    cases = {
        "suspend": ("mpijob_lifecycle", {}),
        "trials": ("katib_e2e", {"experiments": "experiments"}),
        "crash": ("mcad_mnist", {"script": "crash.py"}),
        "floor": ("mcad_mnist", {"epochs": 1, "accuracy_floor": 0.999}),
    }
    # v0.8.2 as it ships: without the permission that the add-on grants it.
    with clusters.without(sandbox, "clusterrolebinding/mpi-operator-job-status"):
        started = {
            name: nightrig_for_module.start(
                "run", dag_id, "--conf", json.dumps(conf), "--kubeconfig", sandbox.kubeconfig
            )
            for name, (dag_id, conf) in cases.items()
        }
        results = {name: run.finish() for name, run in started.items()}
    return {name: (result, result.record(cases[name][0])) for name, result in results.items()}


def failures(record):
    return {f"{step.check} {step.subject}".strip(): step for step in record.troubles}


def test_the_mpi_operators_own_bug_turns_m11_alone_red(red):
    result, record = red["suspend"]
    assert {check.id: check.status for check in record.checks if check.status != "passed"} == {"M11": "failed"}
    assert 'cannot update resource "jobs/status"' in record.troubles[0].causes[0]
    assert "jobs/status" in result.file("mpijob_lifecycle", "report.html").partition('id="checks"')[0]
    assert "jobs/status" in result.file("mpijob_lifecycle", "junit.xml")


def test_a_failing_trial_and_a_missing_metric_fail_k3_each_with_its_own_cause(red):
    found = failures(red["trials"][1])
    assert found.keys() == {"K3 crashing", "K3 silent"}
    crashing, silent = ("\n".join(found[f"K3 {name}"].causes) for name in ("crashing", "silent"))
    assert "exited with code 2" in crashing
    assert "MetricsUnavailable" in silent
    assert "crashing" not in silent


def test_an_experiment_beside_them_still_reaches_its_goal(red):
    statuses = red["trials"][0].statuses("katib_e2e")
    assert [statuses[f"{check} easy-goal"] for check in ("K8", "K9", "K13")] == ["not_applicable", "passed", "passed"]


def test_a_script_that_crashes_fails_a5_with_its_log(red):
    found = failures(red["crash"][1])
    assert found.keys() == {"A5"}
    assert "the digits are upside down" in found["A5"].causes[0]


def test_an_accuracy_below_the_floor_fails_a8(red):
    found = failures(red["floor"][1])
    assert found.keys() == {"A8"}
    assert "below the floor of 0.999" in found["A8"].summary


@pytest.mark.parametrize("case", ["suspend", "trials", "crash", "floor"])
def test_a_red_run_exits_with_1_and_leaves_nothing(sandbox, red, case):
    result, record = red[case]
    assert result.code == 1
    assert clusters.leftovers(sandbox, record) == []
