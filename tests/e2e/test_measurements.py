"""One real run of a scenario whose author wrote nothing about the cluster's times."""

import json

import pytest

from tests.support.folders import SUPPORT

PROFILES = """\
clusters:
  default:
    own_scenarios: [measured]
    budgets:
      measured:
        Job submit to finished (train): {max: 2}
        accuracy: {min: 0.4}
        acuracy: {min: 0.4}
"""


@pytest.fixture(scope="module")
def run(sandbox, nightrig_for_module):
    (file := nightrig_for_module.folder / "profiles.yaml").write_text(PROFILES)
    flags = ["--kubeconfig", sandbox.kubeconfig, "--profiles", file, "--profile", "default"]
    return nightrig_for_module("run", SUPPORT / "scenarios/measured.py", *flags)


def test_the_clusters_times_and_the_authors_values_are_recorded(run, nightrig_for_module):
    record = run.record("measured")
    values = {each.label: each.value for each in record.measurements}
    stages = ["submit to scheduled", "submit to running", "submit to finished", "image pull"]
    assert list(values) == [
        "planned",
        "accuracy",
        *(f"Job {each} ({task})" for task in ("brief", "train") for each in stages),
    ]
    for task in ("brief", "train"):
        scheduled, running, finished = (values[f"Job {each} ({task})"] for each in stages[:3])
        assert scheduled <= running <= finished - 3
    assert record.warnings == []
    assert "Job submit to running (train)" in run.file("measured", "report.html")
    (scenario,) = json.loads(nightrig_for_module("history", "measured", "--json").output)["scenarios"]
    assert {each["name"]: each["latest"] for each in scenario["measurements"]} == values


def test_a_check_that_came_late_shows_the_jobs_time(run):
    record = run.record("measured")
    (finished,) = record.measurements_by_name["Job submit to finished (train)"]
    first, second = record.checks[:2]
    assert first.seconds == max(finished.value, first.task_seconds)
    assert second.seconds == second.task_seconds


def test_budgets_fail_the_run(run):
    found = {each.subject: each.status for each in run.record("measured").checks if each.id == "budget"}
    assert found == {"Job submit to finished (train)": "failed", "accuracy": "passed", "acuracy": "error"}
    assert run.code == 1
