"""The attributes and methods that `ParallelSearch` has in common with a fitted scikit-learn search."""

import abc
import copy
import types
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn

from nightrig.search.pod.folder import ESTIMATOR
from nightrig.search.tracking import Tracker

_NO_REFIT = "The search has refit=False, so it keeps no estimator and has no {name}. Set refit."


class _IfEstimatorHas:
    """A method that exists only if the estimator has it. scikit-learn's `available_if` would be slow to import."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, search: "FittedSearch | None", owner: type | None = None) -> Callable[..., Any]:
        if search is None:
            return self._method
        search._require_method(self._method.__name__)
        return types.MethodType(self._method, search)


def _from_search(name: str) -> property:
    return property(lambda self: self._fitted_attribute(name), doc=f"The fitted search's `{name}`.")


def _from_estimator(name: str) -> property:
    return property(lambda self: _attribute_of(self._refitted(name), name), doc=f"The best estimator's `{name}`.")


class FittedSearch(abc.ABC):
    search: Any
    _fit: Tracker | None

    @abc.abstractmethod
    def done(self) -> bool: ...

    @abc.abstractmethod
    def _unfinished_message(self) -> str: ...

    @property
    def cv_results_(self) -> dict[str, Any]:
        return dict(self._fitted_attribute("cv_results_"))

    @property
    def best_index_(self) -> int:
        return int(self._fitted_attribute("best_index_"))

    @property
    def best_params_(self) -> dict[str, Any]:
        return dict(self._fitted_attribute("best_params_"))

    @property
    def best_score_(self) -> float:
        return float(self._fitted_attribute("best_score_"))

    @property
    def best_estimator_(self) -> Any:
        return self._refitted("best_estimator_")

    @property
    def best_search_(self) -> Any:
        """The search as a local `fit` would have left it."""
        has_estimator = self._fitted_attribute("refit")
        fitted = copy.copy(self._summary["search"])
        if has_estimator:
            fitted.best_estimator_ = self._estimator
        return fitted

    @property
    def workers_(self) -> list[dict[str, Any]]:
        """For each `worker`, its `nodes`, and the `candidates` that it evaluated in so many `seconds`."""
        self._fitted_attribute("cv_results_")
        return list(self._summary["workers"])

    classes_ = _from_estimator("classes_")
    feature_names_in_ = _from_estimator("feature_names_in_")
    n_features_in_ = _from_estimator("n_features_in_")

    multimetric_ = _from_search("multimetric_")
    n_splits_ = _from_search("n_splits_")
    refit_time_ = _from_search("refit_time_")
    scorer_ = _from_search("scorer_")

    # Only a halving search has these.
    max_resources_ = _from_search("max_resources_")
    min_resources_ = _from_search("min_resources_")
    n_candidates_ = _from_search("n_candidates_")
    n_iterations_ = _from_search("n_iterations_")
    n_possible_iterations_ = _from_search("n_possible_iterations_")
    n_remaining_candidates_ = _from_search("n_remaining_candidates_")
    n_required_iterations_ = _from_search("n_required_iterations_")
    n_resources_ = _from_search("n_resources_")

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Return the best estimator's score by the search's own `scoring`."""
        self._refitted("score")
        return self.best_search_.score(X, y, **params)

    @_IfEstimatorHas
    def predict(self, X: Any) -> Any:
        return self.best_estimator_.predict(X)

    @_IfEstimatorHas
    def predict_proba(self, X: Any) -> Any:
        return self.best_estimator_.predict_proba(X)

    @_IfEstimatorHas
    def predict_log_proba(self, X: Any) -> Any:
        return self.best_estimator_.predict_log_proba(X)

    @_IfEstimatorHas
    def decision_function(self, X: Any) -> Any:
        return self.best_estimator_.decision_function(X)

    @_IfEstimatorHas
    def score_samples(self, X: Any) -> Any:
        return self.best_estimator_.score_samples(X)

    @_IfEstimatorHas
    def transform(self, X: Any) -> Any:
        return self.best_estimator_.transform(X)

    @_IfEstimatorHas
    def inverse_transform(self, X: Any) -> Any:
        return self.best_estimator_.inverse_transform(X)

    def __sklearn_tags__(self) -> Any:
        """Tell scikit-learn's scorers and displays what kind of estimator this is."""
        return self.search.__sklearn_tags__()

    def __sklearn_is_fitted__(self) -> bool:
        return self.done()

    @property
    def _started(self) -> Tracker:
        if self._fit is None:
            self._raise_not_fitted()
        return self._fit

    @cached_property
    def _summary(self) -> Any:
        summary = self._started.summary
        for text in summary["warnings"]:
            warnings.warn(f"From the cluster: {text}", stacklevel=2)
        return summary

    @cached_property
    def _estimator(self) -> Any:
        return self._started.load(ESTIMATOR)

    def _fitted_attribute(self, name: str) -> Any:
        if not self.done():
            self._raise_not_fitted()
        fitted = self._summary["search"]
        if not hasattr(fitted, name):
            _raise_no_such_result(_why_absent(fitted, name))
        return getattr(fitted, name)

    def _refitted(self, wanted: str) -> Any:
        """Return the best estimator. `wanted` is what the user asked for."""
        if not self._fitted_attribute("refit"):
            _raise_no_such_result(_NO_REFIT.format(name=wanted))
        return self._estimator

    def _require_method(self, name: str) -> None:
        """Raise unless the best estimator has the method or, until there is one, the search's estimator."""
        if self._fit and self._fit.has_outputs():
            _attribute_of(self._refitted(name), name)
        elif not self.search.refit:
            _raise_no_such_result(_NO_REFIT.format(name=name))
        else:
            _attribute_of(self.search.estimator, name, " The winner may have it, once the search is done.")

    def _raise_not_fitted(self) -> NoReturn:
        from nightrig.search.errors import NotFittedError

        raise NotFittedError(self._unfinished_message())


def _why_absent(fitted: Any, name: str) -> str:
    if name.startswith("best_"):
        why = "is a function" if callable(fitted.refit) else "names no metric to rank by"
        return f"The search has no {name}, since its refit= {why}. See cv_results_."
    if name == "refit_time_":
        return _NO_REFIT.format(name=name)
    return f"A {type(fitted).__name__} has no {name}. Only a halving search does."


def _attribute_of(estimator: Any, name: str, note: str = "") -> Any:
    if not hasattr(estimator, name):
        _raise_no_such_result(f"The search has no {name}, since its {type(estimator).__name__} has none.{note}")
    return getattr(estimator, name)


def _raise_no_such_result(message: str) -> NoReturn:
    from nightrig.search.errors import NoSuchResult

    raise NoSuchResult(message)
