import pytest

from nightrig.rehearsal import judging
from nightrig.reports.record import Status, Step
from tests.support.rehearsals import run


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        ("passed", "passed", "same"),
        ("passed", "failed", "regressed"),
        ("passed", "known_failure", "regressed"),
        ("passed", "not_applicable", "regressed"),
        ("passed", "error", "undecided"),
        ("passed", "not_run", "undecided"),
        ("failed", "failed", "fails_on_both"),
        ("failed", "passed", "fixed"),
        ("not_applicable", "failed", "regressed"),
        ("not_applicable", "passed", "changed"),
        ("not_run", "failed", "changed"),
    ],
)
def test_outcomes(before, after, outcome):
    (check,) = judging.compare_checks(run(A=before), run(A=after))
    assert (check.before, check.after, check.outcome) == (before, after, outcome)


def test_a_check_that_a_failure_keeps_from_running_has_regressed_and_comes_after_it():
    found = judging.compare_checks(run(A="passed", B="passed", C="passed"), run(A="not_run", B="failed"))
    assert [(each.check, each.outcome) for each in found] == [(name, "regressed") for name in "BAC"]
    assert found[0].causes == ["the cause of B"]


def test_a_task_outside_the_checks_can_regress():
    before, after = run(A="passed"), run(A="passed")
    before.steps.append(Step(task_id="cleanup"))
    after.steps.append(Step(task_id="cleanup", status=Status.FAILED, summary="The namespace stays."))
    first, _ = judging.compare_checks(before, after)
    assert (first.name, first.outcome, first.summary) == ("cleanup", "regressed", "The namespace stays.")


def test_only_a_run_with_a_verdict_on_the_platform_is_judged():
    assert judging.why_not_judged(run(A="passed", B="failed", C="not_run")) == ""
    assert judging.why_not_judged(run(A="failed", B="error")) == "B Title of B: B is error"
    assert "error" in judging.why_not_judged(run(A="not_run"))
    assert judging.why_not_judged(run(A="not_applicable")) == "No check was applicable."


def test_measurements_are_paired_by_name():
    found = judging.compare_measurements(run({"start": 2, "old": 1}, A="passed"), run({"start": 5}, A="passed"))
    assert [(each.label, each.amounts, each.difference) for each in found] == [
        ("start", ["2 s", "5 s"], "+3 s"),
        ("old", ["1 s", "-"], ""),
    ]


def pod(uid="1", phase="Running", restarts=0, **metadata):
    status = {"phase": phase, "containerStatuses": [{"restartCount": restarts}]}
    return {"kind": "Pod", "metadata": {"name": "a", "uid": uid, **metadata}, "status": status}


@pytest.mark.parametrize(
    ("now", "in_flight", "at_the_end"),
    [
        ([pod()], [], []),
        ([pod("2")], ["was deleted", "is new"], ["was deleted"]),
        ([pod(deletionTimestamp="now")], ["was deleted"], ["was deleted"]),
        ([pod(restarts=1)], ["had 1 container restart"], ["had 1 container restart"]),
        ([pod(phase="Succeeded")], ["has the phase Succeeded"], []),
        ([pod(phase="Failed")], ["has the phase Failed"], ["has the phase Failed"]),
        ([pod(), pod("2")], ["is new"], []),
    ],
)
def test_disturbed_pods(now, in_flight, at_the_end):
    for has_finished, expected in ((False, in_flight), (True, at_the_end)):
        found = judging.disturbed_pods([pod()], now, has_finished=has_finished)
        assert found == [f"Pod/a {each}." for each in expected]


def test_only_fields_with_a_value_are_missed():
    before = {"a": [{"b": 1, "c": 2}], "empty": {"d": None}, "off": False, "suspend": True}
    assert list(judging.lost_fields(before, {"a": [{"c": 3}], "suspend": False}, "spec")) == ["spec.a[0].b"]
