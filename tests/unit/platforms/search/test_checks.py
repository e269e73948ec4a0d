"""The DAG's checks must notice a cluster that gives wrong answers."""

import copy
import json

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from skopt import BayesSearchCV
from skopt.space import Real

from nightrig.errors import CheckFailed
from nightrig.platforms.search import checks
from tests.support.search.local import HalvingGridSearchCV, X, y


@pytest.fixture(scope="module")
def fitted():
    return {
        checks.equals_local: GridSearchCV(SVC(), {"C": [0.001, 1]}, cv=2).fit(X, y),
        checks.stayed_in_its_space: BayesSearchCV(SVC(), {"C": Real(1, 9)}, n_iter=2, cv=2, random_state=0).fit(X, y),
    }


@pytest.mark.parametrize(
    ("check", "spoil", "message"),
    [
        (checks.equals_local, lambda s: s.cv_results_["params"].reverse(), "other candidates"),
        (
            checks.equals_local,
            lambda s: s.cv_results_["split1_test_score"].fill(np.nan),
            "split1_test_score of C=0.001",
        ),
        (checks.equals_local, lambda s: setattr(s, "best_params_", {"C": 0.001}), "winners differ"),
        (checks.equals_local, lambda s: s.best_estimator_.fit(X, y[::-1]), r"differ on \d+ of 150"),
        (checks.stayed_in_its_space, lambda s: s.cv_results_["params"].pop(), "budget"),
        (checks.stayed_in_its_space, lambda s: s.cv_results_["params"].__setitem__(0, {"C": 10}), "C left its space"),
        (checks.stayed_in_its_space, lambda s: setattr(s, "best_score_", 0.5), "winner's score"),
    ],
)
def test_a_wrong_answer_fails_its_check(fitted, check, spoil, message):
    spoiled = copy.deepcopy(fitted[check])
    spoil(spoiled)
    with pytest.raises(CheckFailed, match=message):
        check(spoiled, X, y)


@pytest.mark.filterwarnings("ignore")
def test_a_report_copes_with_failed_candidates_and_no_winner():
    search = GridSearchCV(SVC(), {"C": np.array([-1, 1])}, cv=2, scoring=["accuracy", "f1_macro"], refit=False).fit(
        X, y
    )
    table, plot, _ = checks.exhibits(search, [{"worker": 0, "nodes": [], "candidates": 0, "seconds": 0}])
    assert [row[2] for row in table.rows] == ["C=1"]
    assert [each.x for each in plot.series] == [[], [2]]
    assert (checks.winner(search), checks.headline(search)) == ({}, "Evaluated 2 candidates.")


def test_a_report_puts_the_winner_of_a_halving_search_first():
    def falling(estimator, X, y):
        return estimator.C / len(X)

    search = HalvingGridSearchCV(SVC(), {"C": [2, 3, 2.5]}, cv=2, scoring=falling, random_state=0).fit(X, y)
    table, plot, _ = checks.exhibits(search, [])
    assert [(row[0], row[2]) for row in table.rows] == [(2, "C=3"), (1, "C=3"), (1, "C=2.5"), (1, "C=2")]
    assert plot.series[1].x == [search.best_index_ + 1]


def test_the_winner_is_plain_json():
    search = GridSearchCV(SVC(), {"C": np.array([2]), "kernel": [np.inner]}, cv=2).fit(X, y)
    assert json.loads(json.dumps(checks.winner(search)))["best_params"] == {"C": 2, "kernel": repr(np.inner)}
