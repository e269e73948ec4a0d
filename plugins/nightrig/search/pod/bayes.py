"""Optimise within one part of a Bayesian search's space."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from skopt import Optimizer

from .fitting import Candidate, Folds


def optimise(search: Any, part: dict[str, Any], evaluate: Callable[[int, Candidate], Folds]) -> None:
    """Seeded, so that a restarted worker asks for the same candidates again, and finds their results stored."""
    dimensions = part["dimensions"]
    if not dimensions:
        for number in part["numbers"]:
            evaluate(number, part["fixed"])
        return
    options = {**(search.optimizer_kwargs or {}), "random_state": part["seed"], "n_initial_points": part["initial"]}
    options.pop("n_random_starts", None)  # The older name, which would win.
    optimizer = Optimizer(list(dimensions.values()), **options)
    for number in part["numbers"]:
        point = optimizer.ask()
        values = {name: np.asarray(value).item() for name, value in zip(dimensions, point, strict=True)}
        chosen = {name: choices[values[name]] for name, choices in part["choices"].items()}
        score = _mean_score(evaluate(number, {**part["fixed"], **values, **chosen}), search.refit)
        # The surrogate takes no NaN. A candidate without a score counts as the worst so far.
        loss = -score if math.isfinite(score) else max(optimizer.yi, default=0.0)
        optimizer.tell(point, loss, fit=number != part["numbers"][-1])


def _mean_score(folds: Folds, refit: Any) -> float:
    def of(scores: Any) -> Any:
        return scores.get(refit, next(iter(scores.values()))) if isinstance(scores, dict) else scores

    return float(np.mean([of(fold["test_scores"]) for fold in folds]))
