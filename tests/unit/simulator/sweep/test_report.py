import math
import statistics

import pytest

from nightrig.simulator.sweep import report
from nightrig.simulator.sweep.definition import Case


@pytest.mark.parametrize(("count", "t"), [(2, 12.706), (3, 4.303), (4, 3.182), (10, 2.262), (31, 2.042), (1001, 1.962)])
def test_margins_follow_students_table(count, t):
    values = list(range(count))
    assert report.estimate(values).margin == pytest.approx(t * statistics.stdev(values) / math.sqrt(count), rel=3e-4)


def test_traces_are_averaged_within_a_seed_and_gaps_are_paired():
    allocations = {
        Case(trace, policy, seed): base + seed + shift
        for trace, shift in (("a", -5), ("b", 5))
        for policy, base in (("worse", 80), ("better", 81))
        for seed in (0, 10)
    }
    best, other = report.rank(allocations)
    assert (best.policy, str(best.allocation), best.lead_over(best)) == ("better", "86.00 ± 63.53", None)
    assert (other.policy, f"{best.lead_over(other):+}") == ("worse", "+1.00 ± 0.00")


def test_policies_without_a_common_seed_have_no_gap():
    best, other = report.rank({Case("t", "a", 1): 90, Case("t", "b", 2): 80})
    assert (str(other.allocation), best.lead_over(other)) == ("80.00", None)
