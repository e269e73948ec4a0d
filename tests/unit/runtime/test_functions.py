"""What the result of a `verify` function means, for `VerifyOperator` and `SearchSensor` alike."""

import pytest

from nightrig import CheckFailed, Passed, SetupError
from nightrig.runtime import functions


def verify():
    pass


@pytest.mark.parametrize(("result", "summary"), [(None, ""), (True, ""), ("Fine.", "Fine."), (Passed("Ok."), "Ok.")])
def test_results_that_pass(result, summary):
    assert functions.judge(verify, result, []).summary == summary


@pytest.mark.parametrize(("function", "result"), [(verify, False), (verify, ""), (lambda: None, None)])
def test_results_that_fail(function, result):
    with pytest.raises(CheckFailed, match="returned"):
        functions.judge(function, result, [])


@pytest.mark.parametrize("result", [0, [], {"ok": False}])
def test_an_ambiguous_result_is_refused(result):
    with pytest.raises(SetupError, match="Return True, False"):
        functions.judge(verify, result, [])
