"""Compare with a search that was fitted in the ordinary way."""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV as HalvingGridSearchCV
from sklearn.model_selection import HalvingRandomSearchCV as HalvingRandomSearchCV

X, y = load_iris(return_X_y=True)

_HALVING = (
    *("n_resources_", "n_candidates_", "n_remaining_candidates_", "min_resources_", "max_resources_"),
    *("n_iterations_", "n_possible_iterations_", "n_required_iterations_", "n_splits_", "best_score_", "best_params_"),
)


def assert_same_results(spread, local):
    assert spread.cv_results_.keys() == local.cv_results_.keys()
    assert repr(spread.cv_results_["params"]) == repr(local.cv_results_["params"])
    for column, values in local.cv_results_.items():
        if "_test_" in column or "_train_" in column or column in ("iter", "n_resources"):
            np.testing.assert_array_equal(spread.cv_results_[column], values, err_msg=column)
    assert spread.best_index_ == local.best_index_
    if "iter" in local.cv_results_:
        np.testing.assert_equal(*({name: getattr(each, name) for name in _HALVING} for each in (spread, local)))
