"""Compare with a search that was fitted in the ordinary way."""

import numpy as np
from sklearn.datasets import load_iris

X, y = load_iris(return_X_y=True)


def assert_same_results(spread, local):
    assert spread.cv_results_.keys() == local.cv_results_.keys()
    assert repr(spread.cv_results_["params"]) == repr(local.cv_results_["params"])
    for column, values in local.cv_results_.items():
        if "_test_" in column or "_train_" in column:
            np.testing.assert_array_equal(spread.cv_results_[column], values, err_msg=column)
    assert spread.best_index_ == local.best_index_
