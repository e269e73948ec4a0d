"""Rank policies on the seeds that they share, with confidence intervals."""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from scipy.special import stdtrit

from nightrig.simulator.sweep.definition import Case


class Estimate(NamedTuple):
    mean: float
    margin: float | None  # Half the width of the 95% interval. One value gives none.

    def __format__(self, sign: str) -> str:
        mean = f"{self.mean:{sign}z.2f}"
        return mean if self.margin is None else f"{mean} ± {self.margin:.2f}"

    def __str__(self) -> str:
        return f"{self}"


class PolicyResult(NamedTuple):
    policy: str
    by_seed: dict[int, float]
    is_ranked: bool

    @property
    def allocation(self) -> Estimate:
        return estimate(self.by_seed.values())

    def lead_over(self, other: "PolicyResult") -> Estimate | None:
        """Return the lead, paired by seed, or None against itself or with no seed in common."""
        gaps = [value - other.by_seed[seed] for seed, value in self.by_seed.items() if seed in other.by_seed]
        return estimate(gaps) if gaps and other.policy != self.policy else None


def rank(allocations: Mapping[Case, float]) -> list[PolicyResult]:
    """Return the policies best first, on their shared seeds, and then those that cannot be ranked, on their own seeds.

    Traces are averaged within each seed, since seeds are the random samples.
    """
    ranked, shared = _comparable(allocations)
    grouped: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case, allocation in allocations.items():
        if case.policy not in ranked or case.seed in shared:
            grouped[case.policy][case.seed].append(allocation)
    results = [
        PolicyResult(policy, {seed: statistics.fmean(values) for seed, values in seeds.items()}, policy in ranked)
        for policy, seeds in grouped.items()
    ]
    best_first = sorted(results, key=lambda each: (-each.allocation.mean, each.policy))
    return sorted(best_first, key=lambda each: "" if each.is_ranked else each.policy)


def estimate(values: Collection[float]) -> Estimate:
    """Return the mean with its 95% interval, by Student's t."""
    count = len(values)
    margin = float(stdtrit(count - 1, 0.975)) * statistics.stdev(values) / math.sqrt(count) if count > 1 else None
    return Estimate(statistics.fmean(values), margin)


def _comparable(cases: Iterable[Case]) -> tuple[frozenset[str], set[int]]:
    """Return the largest group of policies that share a seed, and all the seeds that they share."""
    policies_by_seed: dict[int, set[str]] = defaultdict(set)
    for case in cases:
        policies_by_seed[case.seed].add(case.policy)
    groups: dict[frozenset[str], set[int]] = defaultdict(set)
    for seed, policies in sorted(policies_by_seed.items()):
        groups[frozenset(policies)].add(seed)
    largest = max(groups, key=lambda group: (len(group), len(groups[group])))
    if len(largest) == 1 and len(groups) > 1:  # No two policies share a seed.
        return frozenset(), set()
    return largest, groups[largest]
