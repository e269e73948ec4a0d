"""The private parts of scikit-learn that search/pod/fitting.py relies on. If one of these fails, adapt that module."""

import ast
from pathlib import Path

import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from skopt import BayesSearchCV

from nightrig import search
from nightrig.search.pod import fitting
from tests.support.search.local import HalvingGridSearchCV, HalvingRandomSearchCV, X, y

CANDIDATES = [{"strategy": "prior"}, {"strategy": "most_frequent"}]


@pytest.mark.parametrize("kind", [GridSearchCV, RandomizedSearchCV, BayesSearchCV])
def test_fit_takes_its_candidates_from_run_search(kind):
    fitted = kind(DummyClassifier(), {"strategy": ["uniform"]}, cv=2)
    fitted._run_search = lambda evaluate_candidates: evaluate_candidates(CANDIDATES)
    assert fitted.fit(X, y).cv_results_["params"] == CANDIDATES, "fit no longer calls self._run_search"


def test_fit_hands_every_fold_to_one_parallel_call(monkeypatch):
    from sklearn.model_selection import _search

    calls = []

    class Recording(_search.Parallel):
        def __call__(self, fits):
            calls.append(super().__call__(fits))
            return calls[-1]

    monkeypatch.setattr(_search, "Parallel", Recording)
    GridSearchCV(DummyClassifier(), {"strategy": ["prior", "uniform"]}, cv=3).fit(X, y)
    assert list(map(len, calls)) == [2 * 3], "fit no longer gives all its folds to one _search.Parallel"
    assert all("test_scores" in fold for fold in calls[0]), "a fold's result is no longer a dict with test_scores"


@pytest.mark.parametrize("kind", [HalvingGridSearchCV, HalvingRandomSearchCV])
def test_halving_hands_each_round_to_evaluate_candidates(kind):
    assert kind in fitting.HALVING
    fitted, rounds = kind(DummyClassifier(), {"strategy": ["uniform"]}, cv=2, factor=2), []

    def run_search(evaluate_candidates, callback_ctx):
        def note(candidates, cv, more_results, callback_ctx):
            rounds.append((list(candidates), list(more_results)))
            return evaluate_candidates(candidates, cv, more_results=more_results)

        kind._run_search(fitted, note, callback_ctx=callback_ctx)

    fitted._run_search, fitted._generate_candidate_params = run_search, lambda: CANDIDATES
    fitted.fit(X, y)
    assert rounds[0][0] == CANDIDATES, "halving no longer starts from self._generate_candidate_params"
    assert [columns for _, columns in rounds] == [["iter", "n_resources"]] * 2, "a round is no longer one call"


def test_cv_results_can_be_made_from_folds_alone():
    from sklearn.model_selection import _validation

    times = {"fit_time": 0, "score_time": 0}
    folds = [{"test_scores": {"a": 1}, "fit_error": None, **times}, {"test_scores": -1, "fit_error": "", **times}]
    _validation._insert_error_scores(folds, -1)
    results = GridSearchCV(DummyClassifier(), {})._format_results(CANDIDATES, 1, folds, {"iter": [0, 1]})
    assert (list(results["mean_test_a"]), list(results["iter"])) == ([1, -1], [0, 1])


def test_no_other_module_imports_a_private_part():
    def imports_one(file):
        nodes = [
            each for each in ast.walk(ast.parse(file.read_text())) if isinstance(each, ast.Import | ast.ImportFrom)
        ]
        names = [f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for node in nodes for alias in node.names]
        return any(name.startswith(("sklearn", "skopt")) and "._" in name for name in names)

    files = Path(search.__file__).parents[1].rglob("*.py")
    assert [file.name for file in files if imports_one(file)] == ["fitting.py"]
