"""Rank policies by allocation, with confidence intervals across seeds."""

import functools
import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from nightrig.simulator.sweep.definition import Case


class Estimate(NamedTuple):
    mean: float
    margin: float | None  # Half the width of the 95% interval. One value gives none.

    def __str__(self) -> str:
        return f"{self.mean:.2f}" if self.margin is None else f"{self.mean:.2f} ± {self.margin:.2f}"


class Standing(NamedTuple):
    policy: str
    allocation: Estimate
    behind: Estimate | None  # The leader, seed by seed. None for the leader, and where they share no seed.
    seeds: int


def rank(allocations: Mapping[Case, float]) -> list[Standing]:
    """Best first. The seed is the unit of chance, so traces are averaged within each seed."""
    grouped: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case, allocation in allocations.items():
        grouped[case.policy][case.seed].append(allocation)
    by_seed = {
        policy: {seed: statistics.fmean(values) for seed, values in seeds.items()} for policy, seeds in grouped.items()
    }
    order = sorted(by_seed, key=lambda policy: (-statistics.fmean(by_seed[policy].values()), policy))
    leader = by_seed[order[0]]
    standings = []
    for policy in order:
        own = by_seed[policy]
        gaps = [leader[seed] - own[seed] for seed in own if seed in leader and own is not leader]
        standings.append(Standing(policy, estimate(own.values()), estimate(gaps) if gaps else None, len(own)))
    return standings


def estimate(values: Collection[float]) -> Estimate:
    count = len(values)
    margin = _student_t(count - 1) * statistics.stdev(values) / math.sqrt(count) if count > 1 else None
    return Estimate(statistics.fmean(values), margin)


@functools.cache
def _student_t(freedom: int) -> float:
    """The value that Student's t stays within 95% of the time. SciPy would be a large dependency for this alone."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if _probability_within(angle, freedom) < 0.95 else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _probability_within(angle: float, freedom: int) -> float:
    """P(|t| < sqrt(freedom) tan(angle)), by the finite series for whole degrees of freedom."""
    odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine**odd
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if odd else total
