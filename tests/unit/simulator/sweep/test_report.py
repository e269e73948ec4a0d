import math
import statistics

import pytest

from nightrig.simulator.sweep import ranking
from nightrig.simulator.sweep.definition import Case


@pytest.mark.parametrize(("count", "t"), [(2, 12.706), (3, 4.303), (4, 3.182), (10, 2.262), (31, 2.042), (1001, 1.962)])
def test_margins_follow_students_table(count, t):
    values = list(range(count))
    assert ranking.estimate(values).margin == pytest.approx(t * statistics.stdev(values) / math.sqrt(count), rel=3e-4)


def test_traces_are_averaged_within_a_seed_and_gaps_are_paired():
    allocations = {
        Case(trace, policy, seed): base + seed + shift
        for trace, shift in (("a", -5), ("b", 5))
        for policy, base in (("worse", 80), ("better", 81))
        for seed in (0, 10)
    }
    best, other = ranking.rank(allocations)
    assert (best.policy, str(best.allocation), best.lead_over(best)) == ("better", "86.00 ± 63.53", None)
    assert (other.policy, f"{best.lead_over(other):+}") == ("worse", "+1.00 ± 0.00")


def test_policies_without_a_common_seed_have_no_gap():
    best, other = ranking.rank({Case("t", "a", 1): 90, Case("t", "b", 2): 80})
    assert (str(other.allocation), best.lead_over(other)) == ("80.00", None)
    assert not best.is_ranked
    assert not other.is_ranked


def test_an_easy_seed_that_only_one_policy_has_run_does_not_lift_it():
    best, other = ranking.rank({Case("t", "lucky", 1): 80, Case("t", "lucky", 2): 99, Case("t", "better", 1): 81})
    assert [(each.policy, each.by_seed) for each in (best, other)] == [("better", {1: 81}), ("lucky", {1: 80})]
    assert best.lead_over(other).mean == 1


def test_a_policy_without_a_shared_seed_leaves_the_others_ranked():
    allocations = {Case("t", policy, seed): value for policy, value in (("a", 80), ("b", 81)) for seed in (1, 2)}
    ranked = ranking.rank(allocations | {Case("t", "apart", 3): 99, Case("t", "a", 3): 99})
    assert [(each.policy, each.is_ranked, list(each.by_seed)) for each in ranked] == [
        ("b", True, [1, 2]),
        ("a", True, [1, 2]),
        ("apart", False, [3]),
    ]
