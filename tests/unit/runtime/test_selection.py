import pytest
from airflow.sdk import TaskGroup, task

from nightrig import SetupError, VerifyOperator, scenario
from nightrig.runtime import selection


def step(name, check=""):
    return VerifyOperator(task_id=name, check=check, verify=lambda: True)


@pytest.fixture(scope="module")
def dag():
    @scenario(checks=dict.fromkeys(["A1", "B1", "C1", "D1", "Z1"], "Title"), cleanup_check="Z1", auto_register=False)
    def chosen():
        for name in ("left", "right"):
            with TaskGroup(name):
                first = step("set_up") >> step("a", "A1")
                step("a_too", "A1")
                first >> step("last", "B1" if name == "left" else "C1") >> step("tidy")
        task(lambda: None, task_id="foreign")() >> step("d", "D1")
        step("alone")

    return chosen()


def kept(dag, value):
    lifecycle = {"preflight", "namespace", "evidence", "cleanup", "verdict"}
    left = dag.task_dict.keys() - selection.skipped_tasks(dag, {"checks": value})
    assert left >= lifecycle
    return left - lifecycle


def test_a_check_brings_the_whole_of_the_checks_before_it_and_the_tasks_that_follow_up(dag):
    assert kept(dag, ["B1"]) == {"left.set_up", "left.a", "left.a_too", "left.last", "left.tidy", "alone"}


def test_another_librarys_task_runs_only_for_a_check_that_needs_it(dag):
    assert kept(dag, " d1, ") == {"foreign", "d", "alone"}


@pytest.mark.parametrize("value", [None, "", [], ["Z1"]])
def test_no_names_or_the_cleanups_check_leave_nothing_out(dag, value):
    assert selection.skipped_tasks(dag, {"checks": value}) == set()


def test_an_unknown_name_is_refused_and_runs_nothing(dag):
    with pytest.raises(SetupError, match=r"'B11', which is not a check of chosen\. Did you mean 'B1'"):
        selection.chosen_checks(dag, {"checks": "A1,B11"})
    assert kept(dag, "A1,B11") == set()


@pytest.mark.parametrize("value", ["a1 K3", "a1; K3", '["a1" "K3"]', ["a1 K3"]])
def test_a_missing_comma_is_called_that(dag, value):
    with pytest.raises(SetupError, match=r"^The param checks: a comma is missing in .*; write 'a1, K3'\.$"):
        selection.chosen_checks(dag, {"checks": value})


def test_an_authors_own_param_of_that_name_keeps_its_meaning():
    @scenario(checks={"A": "a", "B": "b"}, params={"checks": "A"}, cluster=False, auto_register=False)
    def own():
        step("a", "A")
        step("b", "B")

    assert selection.skipped_tasks(own(), {"checks": "A"}) == set()
