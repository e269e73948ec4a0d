"""Real faults turn the bundled scenarios red at the right check, with the cause, and nothing is left.

`pytest -m '' -k RUN` performs only that run.
"""

import re

import pytest

from tests.support.breaking import running
from tests.support.breaking.table import RUNS

pytestmark = pytest.mark.timeout(3 * 3600)  # The first test waits for all the runs.


def row(run, *more, name=""):
    return pytest.param(run, *more, id=run.name + name, marks=[] if run.in_ci else [pytest.mark.soak])


def only(name):
    return pytest.mark.parametrize("run", [row(each) for each in RUNS if each.name == name])


@pytest.fixture(scope="module")
def endings(request, sandbox, nightrig_for_module):
    selected = {item.callspec.params["run"].name for item in request.session.items if item.module is request.module}
    return running.perform_all([each for each in RUNS if each.name in selected], sandbox, nightrig_for_module)


@pytest.fixture
def ending(endings, run):
    return endings[run.name].result()


@pytest.mark.parametrize(
    ("run", "check", "words"),
    [
        row(run, check, words, name=f"-{check}".replace(" ", "-"))
        for run in RUNS
        for case in run.cases
        for check, words in case.red.items()
    ],
)
def test_the_check_fails_and_names_the_cause(ending, check, words):
    assert check in ending.red
    assert re.search(words, ending.red[check], re.DOTALL), ending.red[check]


@pytest.mark.parametrize("run", [row(each) for each in RUNS])
def test_nothing_else_fails_and_nothing_is_left(run, ending):
    assert ending.red.keys() == {check for case in run.cases for check in case.red}
    assert {step.status for step in ending.record.problems} == {"failed"}
    assert ending.result.code == 1
    assert ending.leftovers == []


@only("mpi-no-update-on-job-status")
def test_the_mpi_operators_own_bug_comes_first_in_the_reports(run, ending):
    assert [check.id for check in ending.record.checks if check.status != "passed"] == ["M11"]
    assert "jobs/status" in ending.record.problems[0].causes[0]
    assert "jobs/status" in ending.result.file(run.dag_id, "report.html").partition('id="checks"')[0]
    assert "jobs/status" in ending.result.file(run.dag_id, "junit.xml")


@only("katib-trials")
def test_an_experiment_is_not_blamed_for_its_neighbours(run, ending):
    statuses = ending.result.statuses(run.dag_id)
    assert [statuses[f"{check} easy-goal"] for check in ("K8", "K9", "K13")] == ["not_applicable", "passed", "passed"]
    assert "crashing" not in ending.red["K3 silent"]
    assert ending.red["K3 crashing"].count("Likely cause") == 1


@only("katib-specs")
def test_nor_is_one_that_admission_refuses(run, ending):
    assert "Likely cause" not in ending.red["K2 refused"]


@only("katib-remains")
def test_nor_is_one_that_is_gone(run, ending):
    assert "not on this platform" not in ending.red["K13 claim-orphaned"]
