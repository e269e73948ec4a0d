import pytest

from nightrig.measurements import Measurement
from nightrig.profiles import reading
from nightrig.profiles.model import Budget
from nightrig.reports import budgets
from nightrig.reports.record import Step

MEASURED = [Measurement(name="wait (a)", subject=each, value=value, unit="s") for each, value in (("x", 5), ("y", 9))]


@pytest.mark.parametrize(
    ("name", "limits", "other", "status", "said"),
    [
        ("wait (a)", {"max": 9}, "passed", "passed", "None of 2"),
        ("WAIT *", {"max": 8}, "passed", "failed", "wait (a) [y] is 9 s, and its budget is at most 8 s. 1 of 2"),
        ("wait (a) [x]", {"min": 0, "max": 8}, "passed", "passed", "at least 0 s and at most 8 s"),
        ("*", {"min": 6}, "not_selected", "failed", "[x] is 5 s"),
        ("wiat (a)", {"max": 9}, "passed", "error", "Did you mean 'wait (a)'?"),
        ("absent", {"max": 9}, "not_applicable", "error", "no such measurement"),
        ("absent", {"max": 9}, "failed", "not_run", "not measured"),
        ("absent", {"max": 9}, "not_selected", "not_selected", "did not measure"),
    ],
)
def test_a_budget(name, limits, other, status, said):
    (step,) = budgets.judge({name: Budget(**limits)}, MEASURED, [Step(task_id="t", status=other)], 0)
    assert (step.status, said in step.summary) == (status, True), step.summary


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{mcad_mnist: {a: 60}}", "as in {max: 60}"),
        ("{mcad_mnist: {a: {}}}", "as in {max: 60}"),
        ("{mcad_mnist: {a: {max: 60s}}}", "a number, with no unit"),
        ("{mcad_mnist: {a: {max: .nan}}}", "finite"),
        ("{mcad_mnist: {a: {maxx: 1}}}", "Did you mean 'max'?"),
        ("{mcad_mnist: {a: {min: 2, max: 1}}}", "Swap them"),
        ("{mcad_mnst: {a: {max: 1}}}", "Did you mean 'mcad_mnist'?"),
    ],
)
def test_a_mistake_in_a_budget_is_the_profiles_problem(tmp_path, text, said):
    (file := tmp_path / "profiles.yaml").write_text(f"clusters:\n  default:\n    budgets: {text}\n")
    (profile,) = reading.read(file)
    assert "profiles.yaml:3" in profile.problem
    assert said in profile.problem
