"""The private parts of scikit-learn that search/pod/fitting.py relies on. If one of these fails, adapt that module."""

import ast
from pathlib import Path

import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from skopt import BayesSearchCV

from nightrig import search
from tests.support.search.local import X, y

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


def test_no_other_module_imports_a_private_part():
    def imports_one(file):
        nodes = [
            each for each in ast.walk(ast.parse(file.read_text())) if isinstance(each, ast.Import | ast.ImportFrom)
        ]
        names = [f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for node in nodes for alias in node.names]
        return any(name.startswith(("sklearn", "skopt")) and "._" in name for name in names)

    files = Path(search.__file__).parents[1].rglob("*.py")
    assert [file.name for file in files if imports_one(file)] == ["fitting.py"]
