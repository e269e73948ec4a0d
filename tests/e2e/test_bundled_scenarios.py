"""The bundled scenarios against the real controllers, side by side on one sandbox, as `make run` runs them."""

import json
from xml.etree import ElementTree

import pytest
import yaml

from nightrig import platforms
from nightrig.platforms.katib.spec import INJECTION_LABEL
from tests.support import clusters

CHECKS = {spec.scenario: spec.checks for spec in platforms.specs() if spec.is_default and spec.addon}


def on(sandbox):
    return {"NIGHTRIG_HOME": str(sandbox.kubeconfig.parents[1])}


@pytest.fixture(scope="module")
def runs(sandbox, nightrig_for_module):
    """Beside them runs Katib's own `random`, a namesake of a bundled Experiment."""
    example = sandbox.source("katib") / "examples/v1beta1/hp-tuning/random.yaml"
    with clusters.new_namespace(sandbox) as namespace:
        flags = ["--namespace", namespace, "--trial-pod-annotations", "{'team': 'ml'}", "--verbose"]
        upstream = nightrig_for_module.start(
            "katib", "--experiment-path", example, *flags, env={"KUBECONFIG": str(sandbox.kubeconfig)}
        )
        yield nightrig_for_module("run", *CHECKS, env=on(sandbox)), upstream.finish()


@pytest.fixture
def run(runs):
    return runs[0]


def test_the_run_is_green_and_leaves_a_borrowed_sandbox_running(sandbox, run):
    assert run.code == 0
    assert sandbox.running


@pytest.mark.parametrize("dag_id", CHECKS)
def test_every_check_passes_for_some_subject_and_nothing_is_left(sandbox, run, dag_id):
    record = run.record(dag_id)
    passed = {check.id for check in record.checks if check.status == "passed"}
    assert passed == CHECKS[dag_id].keys()
    assert clusters.leftovers(sandbox, record) == []


@pytest.mark.parametrize("dag_id", CHECKS)
def test_the_files_tell_the_same_as_the_record(run, dag_id):
    record = run.record(dag_id)
    cases = ElementTree.fromstring(run.file(dag_id, "junit.xml")).findall("*/testcase")
    assert [case.get("name").split()[0] for case in cases] == [check.id for check in record.checks]
    page = run.file(dag_id, "report.html")
    assert record.platform.kubernetes in page
    assert record.platform.controllers[0].images[0] in page
    assert record.evidence.logs
    assert record.evidence.controllers[0].logs


@pytest.mark.parametrize(
    ("dag_id", "label"),
    [
        ("mcad_mnist", "accuracy"),
        ("mcad_mnist", "AppWrapper submit to finished (submit)"),
        ("katib_e2e", "best loss [random]"),
        ("katib_e2e", "Experiment submit to finished (experiment.submit) [random]"),
        ("mpijob_lifecycle", "MPIJob submit to finished (real.submit) [pi]"),
    ],
)
def test_a_measurement_is_recorded(run, dag_id, label):
    assert {each.label: each.value for each in run.record(dag_id).measurements}[label] > 0


def test_only_the_two_named_experiments_resume(run):
    statuses = run.statuses("katib_e2e")
    assert statuses["K6 random"] == "not_applicable"
    assert statuses["K6 long-running-resume"] == statuses["K6 from-volume-resume"] == "passed"
    assert run.file("katib_e2e", "report.html").count(">resumed</text>") == 2


def test_one_experiment_reaches_its_goal_and_one_has_a_trial_stopped(run):
    statuses = run.statuses("katib_e2e")
    assert statuses["K9 reaching_goal"] == statuses["K14 early_stopping"] == "passed"


def test_the_katib_command_stands_in_for_katibs_script(sandbox, runs):
    result = runs[1]
    assert result.code == 0
    printed = {each["kind"]: each for each in yaml.safe_load_all(result.output[result.output.index("\n---\n") :])}
    assert printed.keys() == {"Experiment", "Suggestion"}
    assert printed["Experiment"]["status"]["trialsSucceeded"] == 3
    pods = [each for each in result.record("katib_e2e").evidence.objects if each["kind"] == "Pod"]
    assert sum(pod["metadata"].get("annotations", {}).get("team") == "ml" for pod in pods) == 3
    namespace = clusters.get(sandbox, "namespace", result.record("katib_e2e").namespace)
    assert namespace["metadata"]["labels"][INJECTION_LABEL] == "enabled"
    assert namespace["status"]["phase"] == "Active"
    assert clusters.leftovers(sandbox, result.record("katib_e2e")) == []


@pytest.mark.soak
def test_the_older_mpi_operator_passes(nightrig, tmp_path):
    result = nightrig("run", "mpijob_lifecycle", "--with", "mpi-operator@v0.6.0", env={"NIGHTRIG_HOME": str(tmp_path)})
    assert result.code == 0
    assert "0.6.0" in result.record("mpijob_lifecycle").platform.controllers[0].images[0]
    assert nightrig("sandbox", "status", env={"NIGHTRIG_HOME": str(tmp_path)}).code == 1


@pytest.mark.soak
def test_two_runs_at_once_both_pass(sandbox, nightrig):
    started = [
        nightrig.start("run", "katib_e2e", "mcad_mnist", "--conf", json.dumps({"epochs": n}), env=on(sandbox))
        for n in (4, 5)
    ]
    assert [each.finish().code for each in started] == [0, 0]
