import pytest

from nightrig.errors import CheckFailed
from nightrig.platforms.appwrapper import checks

JOB = {"kind": "Job", "metadata": {"name": "j"}}


@pytest.mark.parametrize("log", ["", "accuracy=nan", "accuracy=93", "accuracy=0.99\naccuracy=0.2"])
def test_only_the_last_real_accuracy_can_pass(log):
    with pytest.raises(CheckFailed):
        checks.is_accurate(JOB, {"pod": log}, {"accuracy_floor": 0.85})
