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

    def __format__(self, sign: str) -> str:
        mean = f"{self.mean:{sign}z.2f}"
        return mean if self.margin is None else f"{mean} ± {self.margin:.2f}"

    def __str__(self) -> str:
        return f"{self}"


class Standing(NamedTuple):
    policy: str
    by_seed: dict[int, float]

    @property
    def allocation(self) -> Estimate:
        return estimate(self.by_seed.values())

    def lead_over(self, other: "Standing") -> Estimate | None:
        """Paired by seed, since a seed gives both the same arrivals. None for itself, and with no seed in common."""
        gaps = [value - other.by_seed[seed] for seed, value in self.by_seed.items() if seed in other.by_seed]
        return estimate(gaps) if gaps and other.policy != self.policy else None


def rank(allocations: Mapping[Case, float]) -> list[Standing]:
    """Best first. The seed is the unit of chance, so traces are averaged within each seed."""
    grouped: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case, allocation in allocations.items():
        grouped[case.policy][case.seed].append(allocation)
    standings = [
        Standing(policy, {seed: statistics.fmean(values) for seed, values in seeds.items()})
        for policy, seeds in grouped.items()
    ]
    return sorted(standings, key=lambda standing: (-standing.allocation.mean, standing.policy))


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
