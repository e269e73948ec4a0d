"""Run a search's own `fit` in pieces. This is the only module that uses private parts of scikit-learn.

scikit-learn still does all the routing, scoring, ranking and refitting, which is why the outcome is exactly the local
one. Only two things are replaced: `_run_search`, which picks the candidates, and `_search.Parallel`, which fits them.
"""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sklearn
from sklearn.model_selection import _search

Candidate = dict[str, Any]
Folds = list[dict[str, Any]]
"""scikit-learn's own results for one candidate on each fold: scores, times and any error."""


class _StopFit(Exception):
    """Leaves `fit` once it has done what was wanted."""


@dataclass(frozen=True)
class Problem:
    search: Any
    X: Any
    y: Any
    splits: Any
    fit_params: dict[str, Any]
    config: dict[str, Any]

    def dry_run(self) -> None:
        """Raise whatever `fit` raises before it fits anything."""

        def stop(evaluate_candidates: object) -> None:
            raise _StopFit

        with contextlib.suppress(_StopFit):
            self._fit(stop)

    def evaluate(self, candidate: Candidate) -> Folds:
        folds: Folds = []

        def fit_and_stop(fits: Any) -> Folds:
            folds.extend(_search.Parallel(n_jobs=1)(fits))
            raise _StopFit

        with contextlib.suppress(_StopFit), _replace_parallel(fit_and_stop):
            self._fit(lambda evaluate_candidates: evaluate_candidates([candidate]))
        return folds

    def rank_and_refit(self, candidates: Sequence[Candidate], results: Sequence[Folds]) -> Any:
        """Return the fitted search. Only the winner is fitted here."""
        with _replace_parallel(lambda fits: [fold for folds in results for fold in folds]):
            return self._fit(lambda evaluate_candidates: evaluate_candidates(candidates))

    def _fit(self, run_search: Callable[[Any], object]) -> Any:
        search = copy.copy(self.search)
        search.cv, search._run_search = self.splits, run_search
        with sklearn.config_context(**self.config):
            search.fit(self.X, self.y, **self.fit_params)
        search.cv = self.search.cv
        del search._run_search
        return search


@contextlib.contextmanager
def _replace_parallel(function: Callable[[Any], Folds]) -> Iterator[None]:
    real = _search.Parallel

    class StandIn(contextlib.nullcontext[None]):
        def __init__(self, **options: Any) -> None:
            super().__init__()
            _search.Parallel = real  # At once: the estimator may itself be a search.

        def __call__(self, fits: Any) -> Folds:
            return function(fits)

    _search.Parallel = StandIn
    try:
        yield
    finally:
        _search.Parallel = real
