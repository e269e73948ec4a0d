import numpy as np
import pytest

from nightrig import SetupError, measure, measurements
from nightrig.kube.waits import conditions


def test_the_last_value_of_a_name_and_subject_is_kept():
    with measurements.collect(found := measurements.Collected()):
        measure("wait", 1, "ms")
        measure("wait", np.float32(2500), "ms")
        measure("wait", np.int64(3), "ms", subject="a", worse="neither")
    measure("outside", 1, "s")
    assert [(each.label, each.amount, each.worse) for each in found.values()] == [
        ("wait", "2,500 ms", "higher"),
        ("wait [a]", "3 ms", "neither"),
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("x", float("nan"), "s"), "its value is nan"),
        (("x", 10**400, "s"), "its value is inf"),
        (("x", "0.9", "s"), "a str, not a number"),
        (("x", True, "s"), "a bool, not a number"),
        (("x", 1), "say which way is worse"),
        ((" ", 1, "s"), "its name is empty"),
        (("a\nb", 1, "s"), "its name must be one line"),
        ((1, "x", "s"), "its name must be one line"),
        (("x", 1, None), "its unit must be one line"),
    ],
)
def test_a_bad_measurement_is_refused_with_its_place(arguments, said):
    with pytest.raises(SetupError, match=rf"test_measurements.py:\d+: cannot measure .*{said}"):
        measure(*arguments)


@pytest.mark.parametrize(("key", "limit"), [("name", measurements.MAX_NAMES), ("subject", measurements.MAX_VALUES)])
def test_too_many_are_refused(key, limit):
    with measurements.collect(measurements.Collected()):
        for number in range(limit):
            measure(**{"name": "x", key: str(number)}, value=1, unit="s")
        with pytest.raises(SetupError, match=f"{limit:,}"):
            measure(**{"name": "x", key: "more"}, value=1, unit="s")


def test_a_condition_cannot_measure():
    with pytest.raises(SetupError, match="Do it in a verify function"):
        conditions.parse(lambda _: measure("x", 1, "s"), {}).read({"metadata": {}})
