"""Split the space of a Bayesian search into parts that workers can optimise independently."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from skopt.space import Categorical, Integer, Real, check_dimension

_FEWEST_ITERATIONS = 5  # With fewer, a part would be sampled at random and never optimised.
_AMPLE_ITERATIONS = 20
_FEWEST_INITIAL_POINTS = 3


@dataclass(frozen=True)
class Span:
    """Numbers from `low` to `high`, both included."""

    low: float
    high: float
    whole: bool = False
    log: bool = False

    def halves(self) -> list["Span"]:
        middle = math.sqrt(self.low) * math.sqrt(self.high) if self.log else self.low / 2 + self.high / 2
        if self.whole and self.low < self.high:
            last = min(max(math.floor(middle), self.low), self.high - 1)
            return [replace(self, high=last), replace(self, low=last + 1)]
        return [replace(self, high=middle), replace(self, low=middle)] if self.low < middle < self.high else []


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]
    prior: tuple[float, ...]

    def halves(self) -> list["Choice"]:
        middle = len(self.values) // 2
        cuts = (slice(middle), slice(middle, None)) if middle else ()
        return [Choice(self.values[cut], _normalised(self.prior[cut])) for cut in cuts]


Space = Mapping[str, Span | Choice]


def split(space: Space, count: int, rng: random.Random) -> list[Space]:
    """Return up to `count` parts that cover the space. Each step halves the largest along its least cut dimension."""
    queue: list[tuple[Space, dict[str, int]]] = [(space, dict.fromkeys(space, 0))]
    indivisible: list[Space] = []
    while queue and len(queue) + len(indivisible) < count:
        part, cuts = queue.pop(0)
        names = sorted(name for name in part if part[name].halves())
        if not names:
            indivisible.append(part)
            continue
        rng.shuffle(names)
        name = min(names, key=cuts.__getitem__)
        queue += [({**part, name: half}, {**cuts, name: cuts[name] + 1}) for half in part[name].halves()]
    return [*indivisible, *(part for part, _ in queue)]


def parts_of(search: Any, workers: int, seed: int) -> list[dict[str, Any]]:
    """Return the parts of a `BayesSearchCV`, as plain data for the workers."""
    rng, budgets = random.Random(seed), _budgets(search)
    total, options = sum(iterations for _, iterations in budgets), search.optimizer_kwargs or {}
    initial = options.get("n_random_starts") or options.get("n_initial_points", 10)
    parts: list[dict[str, Any]] = []
    first = 0
    for space, iterations in budgets:
        pieces = split(space, _count_parts(iterations, math.ceil(workers * iterations / total)), rng)
        own_initial = min(initial, max(_FEWEST_INITIAL_POINTS, math.ceil(initial / len(pieces))))
        share, remainder = divmod(iterations, len(pieces))
        for index, piece in enumerate(pieces):
            numbers = range(first, first + share + (index < remainder))
            parts.append({**_for_skopt(piece), "numbers": numbers, "seed": rng.getrandbits(31), "initial": own_initial})
            first = numbers.stop
    return parts


def _count_parts(iterations: int, workers: int) -> int:
    """Return two parts for each worker if the budget allows, so that one with a cheap part can take another."""
    spare = min(2 * workers, iterations // _AMPLE_ITERATIONS) if workers > 1 else 1
    return max(1, min(workers, iterations // _FEWEST_ITERATIONS), spare)


def _budgets(search: Any) -> list[tuple[Space, int]]:
    listed = [search.search_spaces] if isinstance(search.search_spaces, dict) else search.search_spaces
    pairs = [each if isinstance(each, tuple) else (each, search.n_iter) for each in listed]
    return [
        ({name: _from_skopt(check_dimension(each)) for name, each in space.items()}, iterations)
        for space, iterations in pairs
        if space and iterations > 0
    ]


def _from_skopt(dimension: Any) -> Span | Choice:
    if isinstance(dimension, Categorical):
        return Choice(tuple(dimension.categories), _normalised(dimension.prior_))
    return Span(dimension.low, dimension.high, isinstance(dimension, Integer), dimension.prior == "log-uniform")


def _for_skopt(space: Space) -> dict[str, Any]:
    """Return the part's dimensions. A choice is picked by position, since skopt cannot hold estimators or tuples."""
    part: dict[str, Any] = {"dimensions": {}, "choices": {}, "fixed": {}}
    for name, each in sorted(space.items()):
        if isinstance(each, Choice) and len(each.values) > 1:
            part["dimensions"][name] = Categorical(list(range(len(each.values))), prior=list(each.prior))
            part["choices"][name] = each.values
        elif isinstance(each, Span) and each.low < each.high:
            prior = "log-uniform" if each.log else "uniform"
            part["dimensions"][name] = (Integer if each.whole else Real)(each.low, each.high, prior)
        else:
            part["fixed"][name] = each.values[0] if isinstance(each, Choice) else each.low
    return part


def _normalised(weights: Sequence[float]) -> tuple[float, ...]:
    total = math.fsum(weights)
    return tuple(float(each) / total if total else 1 / len(weights) for each in weights)
