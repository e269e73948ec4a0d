"""Ctrl-C at each moment of a run that needs no cluster. Each scenario sends the signal to the command itself."""

import signal

import pytest

pytestmark = pytest.mark.slow

SCENARIO = """
import os, signal, time
from airflow.sdk import get_current_context, task
from nightrig import VerifyOperator, scenario

def ctrl_c(*_):
    os.kill(os.getppid(), signal.SIGINT)

def sleep():
    ctrl_c()
    time.sleep(600)

def make_requests():
    ctrl_c()
    for number in range(100_000):
        get_current_context()["ti"].xcom_push("number", number)

def linger(context):
    ctrl_c()
    time.sleep(3)

@scenario(cluster=False, checks={{"A": "First", "B": "Second", "C": "Third"}})
def stopped():
    first = VerifyOperator(task_id="a", check="A", verify=lambda: True, on_success_callback={after_first})
    second = VerifyOperator(task_id="b", check="B", verify={second})
    first >> {between} second >> VerifyOperator(task_id="c", check="C", verify=lambda: True)

stopped()
"""
MOMENTS = {
    "in a task": ({"second": "sleep"}, "b"),
    "in a request to Airflow": ({"second": "make_requests"}, "b"),
    "between tasks": ({"after_first": "linger", "second": "lambda: time.sleep(600)"}, "b"),
    "in another library's task": ({"between": "task(sleep)() >>"}, "sleep"),
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_ctrl_c_stops_one_task_and_the_verdict_still_reports(nightrig, tmp_path, moment):
    parts, task_id = MOMENTS[moment]
    defaults = {"after_first": None, "between": "", "second": "lambda: True"}
    (tmp_path / "stopped.py").write_text(SCENARIO.format(**defaults | parts))
    result = nightrig("run", "stopped.py")
    assert result.code == 128 + signal.SIGINT
    assert [(step.task_id, step.status) for step in result.record("stopped").problems] == [(task_id, "interrupted")]
    assert result.statuses("stopped") == {
        "A": "passed",
        "B": "interrupted" if task_id == "b" else "not_run",
        "C": "not_run",
    }
