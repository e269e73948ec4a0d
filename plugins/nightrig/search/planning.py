"""Turn a search and its data into the workers' inputs, and validate all that can be without fitting."""

import contextlib
import copy
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import sklearn
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, ParameterGrid, ParameterSampler, RandomizedSearchCV, check_cv
from sklearn.utils import check_random_state, indexable
from sklearn.utils.metadata_routing import get_routing_for_object

from nightrig.errors import SetupError
from nightrig.search.packing import NUMERICAL, Packer, versions
from nightrig.search.pod.fitting import HALVING, Candidate, Problem
from nightrig.search.storage import Requirements

_Read = Callable[[str, str], Any]


class NotASearch(SetupError, TypeError):
    pass


@dataclass(frozen=True)
class Plan:
    inputs: bytes
    candidates: int
    workers: int
    requirements: Requirements


def validate_kind(search: object) -> None:
    """Accept only the supported classes. A subclass may choose its candidates in another way."""
    if type(search) not in (GridSearchCV, RandomizedSearchCV, *HALVING) and not _is_bayesian(search):
        raise NotASearch(
            f"ParallelSearch cannot spread a {type(search).__name__}. "
            "Give a GridSearchCV, a RandomizedSearchCV, a HalvingGridSearchCV, a HalvingRandomSearchCV "
            "or scikit-optimize's BayesSearchCV."
        )


def pack(search: Any, packer: Packer) -> bytes:
    """Return the pickled search, without the results of an earlier local fit."""
    if isinstance(search.cv, Iterator):  # It can be neither copied nor read twice.
        search.cv = list(search.cv)
    packer.dumps(search.estimator, f"The estimator {type(search.estimator).__name__}")
    packer.dumps(search.get_params(deep=False), "The search's scoring, cv or parameters")
    with _as_setup_error("scikit-learn cannot copy the search"):
        return packer.dumps(clone(search), "The search")


def plan(search: Any, X: Any, y: Any, fit_params: Mapping[str, Any], workers: int, read: _Read) -> Plan:
    """Return the plan. `read` loads an `X` or `y` that is a URL, only to check it: the workers read it again."""
    packer = Packer()
    pack(search, packer)
    given = {"X": X, "y": y}
    urls = {name: os.fspath(value) for name, value in given.items() if isinstance(value, str | os.PathLike)}
    loaded = {name: read(name, url) for name, url in urls.items()}
    packer.dumps(loaded, "The data")  # For the packages that it needs.
    X, y = {**given, **loaded}.values()
    # A copy, and in the local order, so that a RandomState gives the local draws and is left as it was.
    drawn_from = copy.deepcopy(search)
    candidates, parts = _candidates_or_parts(drawn_from, workers)
    splits = _splits(drawn_from, X, y, fit_params.get("groups"))
    problem = Problem(clone(search), X, y, splits, _workers_fit_params(search, fit_params), sklearn.get_config())
    with _as_setup_error("scikit-learn refuses the search"):
        problem.dry_run()
    rounds: list[dict[str, Any]] = []
    if isinstance(search, HALVING):
        candidates, rounds = _rounds(replace(problem, search=drawn_from), fit_params)
    total = (parts or rounds)[-1]["numbers"].stop if parts or rounds else len(candidates)
    inputs = {
        "problem": {**vars(problem), **dict.fromkeys(urls)},
        "urls": urls,
        "candidates": candidates,
        "parts": parts,
        "rounds": rounds,
        "total": total,
    }
    packed = packer.dumps(inputs, "The data or a fit parameter")
    requirements = _requirements(inputs, packer, versions(NUMERICAL))
    return Plan(packed, total, min(workers, requirements.units), requirements)


def requirements_of(inputs: Mapping[str, Any], read: _Read) -> Requirements:
    """Work out the requirements of a fit whose record lacks them. The versions that it began with are unknown."""
    packer = Packer()
    packer.dumps([inputs, [read(name, url) for name, url in inputs["urls"].items()]], "The saved search")
    return _requirements(inputs, packer, {})


def _requirements(inputs: Mapping[str, Any], packer: Packer, numerical: dict[str, str]) -> Requirements:
    readers = {"pyarrow" for url in inputs["urls"].values() if url.endswith(".parquet")}
    units = len(inputs["parts"] or inputs["candidates"])
    return Requirements(
        units=units, packages=sorted(packer.packages | readers), urls=inputs["urls"], versions=numerical
    )


def _is_bayesian(search: object) -> bool:
    return (type(search).__module__, type(search).__name__) == ("skopt.searchcv", "BayesSearchCV")


def _candidates_or_parts(search: Any, workers: int) -> tuple[list[Candidate], list[dict[str, Any]]]:
    """Return the candidates or, for a Bayesian search, the parts of its space."""
    candidates: list[Candidate] = []
    parts: list[dict[str, Any]] = []
    with _as_setup_error("The search's parameters cannot be used"):
        if _is_bayesian(search):
            from nightrig.search import spaces  # Importing scikit-optimize takes time.

            parts = spaces.parts_of(search, workers, int(check_random_state(search.random_state).randint(2**31 - 1)))
        elif hasattr(search, "param_grid"):
            candidates = list(ParameterGrid(search.param_grid))
        elif isinstance(search, HALVING):
            return [], []  # Their number may depend on the data, so `_rounds` draws them.
        else:
            sampler = ParameterSampler(search.param_distributions, search.n_iter, random_state=search.random_state)
            candidates = list(sampler)
    _validate_candidates(search, candidates or list(map(_sample_of, parts)))
    return candidates, parts


def _rounds(problem: Problem, fit_params: Mapping[str, Any]) -> tuple[list[Candidate], list[dict[str, Any]]]:
    """Return a halving search's first candidates and its rounds, whose subsamples are drawn once for all workers."""
    search = problem.search
    with _as_setup_error("scikit-learn refuses the search"):
        # With the user's own cv, which halving refuses if it shuffles without a seed.
        replace(problem, splits=search.cv, fit_params=dict(fit_params)).dry_run()
        if search.factor <= 1:
            raise SetupError(f"factor={search.factor} would eliminate no candidate. Give a factor above 1.")
        candidates, rounds = problem.draw_rounds()
    _validate_candidates(search, candidates)
    return candidates, rounds


def _validate_candidates(search: Any, candidates: list[Candidate]) -> None:
    if not any(candidates):
        raise SetupError("The search has nothing to try. Give it at least one parameter, and an n_iter above 0.")
    with _as_setup_error("The search's parameters cannot be used"):
        for sample in {tuple(each): each for each in candidates}.values():
            clone(search.estimator).set_params(**clone(sample, safe=False))  # Raises for a misspelt name.


def _sample_of(part: Mapping[str, Any]) -> Candidate:
    lowest = {name: dimension.bounds[0] for name, dimension in part["dimensions"].items()}
    return {**part["fixed"], **lowest, **{name: values[0] for name, values in part["choices"].items()}}


def _splits(search: Any, X: Any, y: Any, groups: Any) -> list[Any]:
    """Return the folds. They are drawn once, so that even unseeded shuffling gives every worker the same."""
    if X is None:
        raise SetupError("X is None. Give the data, or its URL.")
    with _as_setup_error("X, y and groups must have one entry for each sample"):
        X, y, groups = indexable(X, y, groups)
    with _as_setup_error("The data cannot be split into folds"):
        splits = list(check_cv(search.cv, y, classifier=is_classifier(search.estimator)).split(X, y, groups))
    if not splits:
        raise SetupError("cv gives no folds. If it is a generator that was used before, create it anew.")
    return splits


def _workers_fit_params(search: Any, fit_params: Mapping[str, Any]) -> dict[str, Any]:
    if _is_bayesian(search) and fit_params.get("callback") is not None:
        raise SetupError("A callback cannot follow a search that is spread over workers. Leave it out.")
    # The folds have used the groups up. Metadata routing refuses them unless something else asks for them.
    routing = sklearn.get_config()["enable_metadata_routing"]
    wants_groups = routing and get_routing_for_object(search.estimator).consumes("fit", ["groups"])
    return {name: value for name, value in fit_params.items() if name != "groups" or wants_groups}


@contextlib.contextmanager
def _as_setup_error(problem: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise SetupError(f"{problem}: {error}") from error
