"""`--only`, `--failed` and `--no-history`, on scenarios that need no cluster."""

import re

import pytest
from bs4 import BeautifulSoup

from nightrig.reports.record import Check, Record
from nightrig.runner import check_choice

SCENARIO = """
import os, pathlib
from airflow.sdk import task
from nightrig import VerifyOperator, scenario

def judge(check):
    return VerifyOperator(task_id=check, check=check, verify=lambda: check not in os.environ.get("BROKEN", ""))

@scenario(cluster=False, checks={"X1": "First", "X2": "<b>Second</b>", "X3": "Third"})
def NAME():
    judge("X1") >> judge("X2")
    task(lambda item: pathlib.Path("foreign ran").touch(), task_id="foreign").expand(item=[1]) >> judge("X3")

NAME()
"""


def record(verdict="failed", **statuses):
    checks = [Check(id=name[0], subject=name[1:], title="", status=status) for name, status in statuses.items()]
    return Record(dag_id="d", run_id="r", started=0, ended=0, verdict=verdict, checks=checks)


@pytest.mark.parametrize(
    ("latest_first", "expected"),
    [
        ([], None),
        ([record("passed", A="passed", B="not_applicable"), record(A="failed", B="failed")], []),
        ([record(A="passed", B="error", C="not_run")], ["B", "C"]),
        ([record("passed", A="passed", B="not_selected"), record(A="failed", B="failed")], ["B"]),
        ([record("passed", A1="passed", A2="not_selected"), record(A1="passed", A2="failed")], ["A"]),
        ([record(A="passed", Z="failed")], ["A", "B", "C"]),
        ([record("error", A="passed", B="passed")], ["A", "B", "C"]),
    ],
)
def test_failed_takes_each_checks_latest_result(latest_first, expected):
    assert check_choice.failed(latest_first, ["A", "B", "C"]) == expected


@pytest.fixture
def run(nightrig, tmp_path, storage_folder):
    for name, letter in (("one", "A"), ("two", "B")):
        (tmp_path / f"{name}.py").write_text(SCENARIO.replace("NAME", name).replace("X", letter))

    def call(*options, broken=""):
        result = nightrig("run", "one.py", "two.py", "--out", "out", *options, env={"BROKEN": broken})
        result.out = tmp_path / "out"
        return result

    return call


def index_of(result):
    return BeautifulSoup((result.out / "index.html").read_text(), "html.parser")


@pytest.mark.slow
def test_a_trial_of_one_check_then_a_repeat_of_what_failed(run, tmp_path, storage_folder):
    trial = run("--only", "a2", "--no-history", broken="A2")
    assert trial.code == 1
    assert trial.statuses("one") == {"A1": "passed", "A2": "failed", "A3": "not_selected"}
    assert re.search(r"one +not selected: A3\n", trial.output)
    assert "two: not selected" in trial.output
    assert not [
        each for each in (tmp_path / "foreign ran", storage_folder / "history", trial.out / "two") if each.exists()
    ]
    index = index_of(trial)
    assert "A2 <b>Second</b>:" in index.text
    assert [each.text.split() for each in index("h3")] == [["failed", "one"], ["not", "selected", "two"]]
    assert all((trial.out / each["href"]).is_file() for each in index("a"))

    repeat = run("--failed")
    assert repeat.code == 0
    assert repeat.statuses("one") == {"A1": "passed", "A2": "passed", "A3": "not_selected"}
    again = run("--failed")
    assert (again.code, "one: not selected. Nothing failed last time." in again.output) == (0, True)


@pytest.mark.slow
def test_the_param_is_shared_out_among_the_scenarios(run, tmp_path):
    result = run("--conf", '{"checks": "A1,B3"}')
    assert result.code == 0
    assert result.statuses("one") == {"A1": "passed", "A2": "not_selected", "A3": "not_selected"}
    assert result.statuses("two") == {"B1": "not_selected", "B2": "not_selected", "B3": "passed"}
    assert (tmp_path / "foreign ran").exists()
    assert index_of(result).h1.text == "2 of 2 scenarios passed"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only", "A1,B33"], "no check 'B33'. Did you mean 'B3'"),
        (["--only", "A1 B3"], "a comma is missing in 'A1 B3'"),
        (["--failed"], "no earlier run"),
        (["--conf", '{"checks": 5}'], "--conf: checks"),
        (["--conf", '{"check": "A1"}'], "no param 'check'"),
    ],
)
def test_a_wrong_choice_is_refused_and_not_recorded(run, storage_folder, options, message):
    result = run(*options)
    assert (result.code, message in result.output, "Traceback" in result.output) == (2, True, False)
    assert not (storage_folder / "history").exists()
