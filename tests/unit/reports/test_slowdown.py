import pytest

from nightrig.reports.slowdown import judge
from tests.support import noisy_nights


@pytest.mark.parametrize(("sigma", "spikes", "caught"), [(0.05, 0, 1), (0.1, 0, 0.99), (0.1, 0.05, 0.98)])
def test_a_doubling_is_caught_by_its_second_night_with_few_false_alarms(sigma, spikes, caught):
    assert noisy_nights.caught_share(sigma, 400, spikes=spikes) >= caught
    assert noisy_nights.false_alarm_share(sigma, 30, spikes=spikes) < 0.01


@pytest.mark.parametrize(
    ("values", "worse", "unit", "expected"),
    [
        ([10, 10, 10, 20, 20], "higher", "s", (10, 3)),
        ([10, 10, 20, 20], "higher", "s", (15, None)),
        ([10, 20], "higher", "s", (None, None)),
        ([10] * 5 + [40], "higher", "s", (10, None)),
        ([10] * 5 + [20] * 55, "higher", "s", (10, 5)),
        ([10] * 5 + [20, 20, 10], "higher", "s", (10, None)),
        ([10] * 5 + [20, 20, 10, 20], "higher", "s", (10, 5)),
        ([10] * 5 + [20, 20, 10, 10, 10, 20, 20], "higher", "s", (10, 10)),
        ([10] * 5 + [5, 5], "higher", "s", (10, None)),
        ([1] * 5 + [2, 2], "higher", "s", (1, None)),
        ([0] * 5 + [2, 2], "higher", "s", (0, None)),
        ([0] * 5 + [9, 9], "higher", "s", (0, 5)),
        ([0.1] * 5 + [0.2, 0.2], "higher", "s", (0.1, 5)),
        ([100] * 5 + [50, 50], "lower", "MB/s", (100, 5)),
        ([100] * 5 + [90, 90], "lower", "MB/s", (100, None)),
        ([0.95, 0.94, 0.96, 0.95, 0.95, 0.85, 0.86], "lower", "", (0.95, 5)),
        ([0.95] * 5 + [0.94, 0.94], "lower", "", (0.95, None)),
        ([-1] * 5 + [-2, -2], "lower", "", (-1, 5)),
        ([1] * 5 + [9, 9], "neither", "", (1, None)),
    ],
)
def test_a_judgement(values, worse, unit, expected):
    assert judge(values, worse, unit) == expected
