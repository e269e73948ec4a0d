"""Run a search's own `fit` in pieces. This is the only module that uses private parts of scikit-learn.

scikit-learn still does all the routing, scoring, ranking and refitting, which is why the outcome is exactly the local
one. Only two things are replaced: `_run_search`, which picks the candidates, and `_search.Parallel`, which fits them.
A halving search keeps its own `_run_search`, which is given the stored results of each round.
"""

import contextlib
import copy
import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from sklearn.model_selection import _search, _search_successive_halving, _validation

Candidate = dict[str, Any]
Folds = list[dict[str, Any]]
"""scikit-learn's own results for one candidate on each fold: scores, times and any error."""
Result = Mapping[str, Any]
"""What a worker stores: the `candidate`, its `folds` and, in a halving search, its `round`'s columns."""

HALVING = (_search_successive_halving.HalvingGridSearchCV, _search_successive_halving.HalvingRandomSearchCV)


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

    def rank_and_refit(self, results: Sequence[Result]) -> Any:
        """Return the fitted search. Only the winner is fitted here."""
        if isinstance(self.search, HALVING):
            return self._replay_rounds(results, [])
        with _replace_parallel(lambda fits: _folds_of(results)):
            return self._fit(lambda evaluate_candidates: evaluate_candidates([each["candidate"] for each in results]))

    def draw_rounds(self) -> tuple[list[Candidate], list[dict[str, Any]]]:
        """Return a halving search's first candidates, and each round's `numbers`, `splits` and `columns`.

        None of these depends on a score, so the search is run with the same score for all.
        """
        first: list[Candidate] = []
        rounds: list[dict[str, Any]] = []

        def note_round(candidates: Any, cv: Any, more_results: Any, callback_ctx: object) -> dict[str, Any]:
            candidates = list(candidates)  # Before the subsamples, as scikit-learn draws them.
            if not rounds:
                first.extend(candidates)
            start = rounds[-1]["numbers"].stop if rounds else 0
            columns = {name: values[0] for name, values in more_results.items()}
            splits = list(cv.split(self.X, self.y))
            rounds.append({"numbers": range(start, start + len(candidates)), "splits": splits, "columns": columns})
            return {**more_results, "params": candidates, "mean_test_score": [0] * len(candidates)}

        def run_and_stop(evaluate_candidates: object, callback_ctx: object) -> None:
            type(search)._run_search(search, note_round, callback_ctx=callback_ctx)
            raise _StopFit

        search = copy.copy(self.search)
        search.verbose = 0
        with contextlib.suppress(_StopFit):
            self._fit(run_and_stop, search)
        return first, rounds

    def survivors(self, results: Sequence[Result]) -> list[Candidate]:
        """Return the candidates of a halving search's next round, from the results of all rounds before it."""
        chosen: list[Candidate] = []
        # The last replay warns of the same, and only there are secrets taken out.
        with contextlib.suppress(_StopFit), warnings.catch_warnings(action="ignore"):
            self._replay_rounds(results, chosen)
        return chosen

    def _replay_rounds(self, results: Sequence[Result], next_round: list[Candidate]) -> Any:
        """Return the fitted search. At a round without results, put its candidates into `next_round` and stop."""
        rounds = [list(group) for _, group in itertools.groupby(results, key=lambda each: each["round"]["iter"])]
        replayed: list[list[Result]] = []

        def run_search(evaluate_candidates: Any, callback_ctx: object) -> None:
            def replay(candidates: Any, cv: object, more_results: Any, callback_ctx: object) -> Any:
                if len(replayed) == len(rounds):
                    next_round.extend(candidates)
                    raise _StopFit
                replayed.append(rounds[len(replayed)])
                # The stored candidates, since NumPy's sort may break a tie in another way on another processor.
                return evaluate_candidates([each["candidate"] for each in replayed[-1]], more_results=more_results)

            search._generate_candidate_params = lambda: [{}] * len(rounds[0])  # Only their number is used.
            type(search)._run_search(search, replay, callback_ctx=callback_ctx)
            del search._generate_candidate_params

        search = copy.copy(self.search)
        with _replace_parallel(lambda fits: _folds_of(replayed[-1])):
            return self._fit(run_search, search)

    def _fit(self, run_search: Callable[..., object], search: Any = None) -> Any:
        """Fit a copy of the search. Give the copy if `run_search` needs it too."""
        search = copy.copy(self.search) if search is None else search
        search.cv, search._run_search = self.splits, run_search
        with sklearn.config_context(**self.config):
            search.fit(self.X, self.y, **self.fit_params)
        search.cv = self.search.cv
        del search._run_search
        return search


def mean_score(folds: Folds, refit: Any) -> tuple[str, float]:
    """Return the metric that `refit` names, or else the first, and its mean over the folds."""
    scores = [fold["test_scores"] for fold in folds]
    metrics = next((list(each) for each in scores if isinstance(each, dict)), ["score"])
    metric = refit if refit in metrics else metrics[0]
    return metric, float(np.mean([each[metric] if isinstance(each, dict) else each for each in scores]))


def cv_results(search: Any, results: Sequence[Result]) -> dict[str, Any]:
    """Return the `cv_results_` of these results alone. It needs no data."""
    folds, search = _folds_of(results), copy.copy(search)
    search.return_train_score = "train_scores" in folds[0]  # The user may have changed the search since its fit.
    _validation._insert_error_scores(folds, search.error_score)
    columns = {name: [each["round"][name] for each in results] for name in results[0].get("round", ())}
    candidates = [dict(each["candidate"]) for each in results]
    with warnings.catch_warnings(action="ignore"):  # Of failed candidates, at every call.
        return dict(search._format_results(candidates, len(results[0]["folds"]), folds, columns))


def _folds_of(results: Sequence[Result]) -> Folds:
    return [dict(fold) for each in results for fold in each["folds"]]  # Copies, since scikit-learn changes them.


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
