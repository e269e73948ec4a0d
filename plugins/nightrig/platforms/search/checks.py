"""Judge a finished search, and show it in a report. scikit-learn is imported only when needed."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from nightrig.errors import CheckFailed
from nightrig.measurements import measure
from nightrig.reports.exhibits import Exhibit, Plot, Series, Table

_BEST_SHOWN = 5
_MAX_POINTS = 500
# The cluster's processors need not be those of Airflow's worker, and may round differently.
_TOLERANCE = 1e-9


def equals_local(remote: Any, X: Any, y: Any) -> str:
    """Fit the same search here, and compare it with `remote`, which is fitted and has its estimator."""
    from sklearn.base import clone

    local = clone(remote).fit(X, y)
    ours, theirs = local.cv_results_, remote.cv_results_
    if ours["params"] != theirs["params"]:
        raise CheckFailed(
            "The cluster tried other candidates than the local search.",
            expected=_listed(ours["params"]),
            last_seen=_listed(theirs["params"]),
        )
    for column in (name for name in ours if name.startswith("split")):
        for params, wanted, got in zip(ours["params"], ours[column], theirs[column], strict=True):
            _require_score(f"{column} of {_text(params)}", wanted, got)
    if local.best_params_ != remote.best_params_:
        raise CheckFailed(
            "The winners differ.", expected=_text(local.best_params_), last_seen=_text(remote.best_params_)
        )
    _require_predictions(local.best_estimator_, remote, X)
    return f"All {len(ours['params'])} candidates, the winner and its {len(X)} predictions equal the local search's."


def stayed_in_its_space(remote: Any, X: Any, y: Any) -> str:
    """Judge a fitted `BayesSearchCV` by its budget, its space and its winner. A local one would try other points."""
    from sklearn.base import clone
    from sklearn.model_selection import cross_val_score

    tried, scores = remote.cv_results_["params"], remote.cv_results_["mean_test_score"]
    if len(tried) != remote.n_iter:
        raise CheckFailed("The budget was not kept.", expected=f"{remote.n_iter} candidates", last_seen=str(len(tried)))
    for params in tried:
        for name, dimension in remote.search_spaces.items():
            if params[name] not in dimension:
                raise CheckFailed(f"{name} left its space.", expected=str(dimension), last_seen=_text(params))
    _require_score("The winner's score", max(filter(math.isfinite, scores)), remote.best_score_)
    winner = clone(remote.estimator).set_params(**remote.best_params_)
    local = cross_val_score(winner, X, y, cv=remote.cv, scoring=remote.scoring).mean()
    _require_score("The winner's score", local, remote.best_score_)
    _require_predictions(winner.fit(X, y), remote, X)
    return f"All {len(tried)} candidates lie in the space, and the winner scores and predicts as it does locally."


def winner(fitted: Any) -> dict[str, Any]:
    """Return the best params and the best score as plain JSON, as far as the search has them."""
    found: dict[str, Any] = {}
    if hasattr(fitted, "best_params_"):
        found["best_params"] = {name: _plain(value) for name, value in fitted.best_params_.items()}
    if math.isfinite(getattr(fitted, "best_score_", math.nan)):
        found["best_score"] = float(fitted.best_score_)
    return found


def measure_best_score(fitted: Any) -> None:
    """Record the best score, if the search has one. scikit-learn negates losses, so lower is always worse."""
    if (score := winner(fitted).get("best_score")) is not None:
        measure("best score", score, worse="lower")


def headline(fitted: Any) -> str:
    if "best_score" not in winner(fitted):
        return f"Evaluated {len(fitted.cv_results_['params'])} candidates."
    return f"The best score is {fitted.best_score_:.4g}, with {_text(fitted.best_params_)}."


def exhibits(fitted: Any, workers: Sequence[Mapping[str, Any]]) -> list[Exhibit]:
    results = fitted.cv_results_
    metrics = [name.removeprefix("rank_test_") for name in results if name.startswith("rank_test_")]
    metric = fitted.refit if fitted.refit in metrics else metrics[0]
    label = fitted.scoring if isinstance(fitted.scoring, str) else metric
    ranks, rounds = results[f"rank_test_{metric}"], results.get("iter", [0] * len(results["params"]))
    # A halving search's winner is of its last round, though an earlier round may have scored higher.
    ranked = sorted(range(len(ranks)), key=lambda index: (-rounds[index], ranks[index]))
    scored = [index for index in ranked if math.isfinite(results[f"mean_test_{metric}"][index])]
    kind = type(fitted).__name__
    return [
        _best_table(kind, results, metric, label, scored[:_BEST_SHOWN]),
        _plot(kind, results[f"mean_test_{metric}"], label, scored),
        Table(
            title=f"{kind}: time per worker",
            columns=["Worker", "Node", "Candidates", "Seconds"],
            rows=[
                [each["worker"], ", ".join(each["nodes"]) or "-", each["candidates"], f"{each['seconds']:.2f}"]
                for each in workers
            ],
            note="Time spent fitting and scoring. A worker that starts early takes over the candidates of others.",
        ),
    ]


def _best_table(kind: str, results: Mapping[str, Any], metric: str, label: str, best: Sequence[int]) -> Table:
    rows: list[list[Any]] = [
        [
            int(results[f"rank_test_{metric}"][index]),
            f"{results[f'mean_test_{metric}'][index]:.4f} ± {results[f'std_test_{metric}'][index]:.4f}",
            _text(results["params"][index]),
        ]
        for index in best
    ]
    title = f"{kind}: the best of {len(results['params'])} candidates"
    columns = ["Rank", f"Mean {label}", "Parameters"]
    if "iter" in results:  # scikit-learn's ranks compare scores across rounds, which would mislead.
        columns[0] = "Round"
        rows = [[int(results["iter"][index]) + 1, *row[1:]] for index, row in zip(best, rows, strict=True)]
    return Table(title=title, columns=columns, rows=rows, highlight=0)


def _plot(kind: str, means: Sequence[float], label: str, ranked: Sequence[int]) -> Plot:
    def points(name: str, indices: Sequence[int]) -> Series:
        return Series(
            name=name, x=[index + 1 for index in indices], y=[means[index] for index in indices], style="points"
        )

    shown = ranked[:_MAX_POINTS]
    return Plot(
        title=f"{kind}: the score of each candidate",
        x_label="Candidate",
        y_label=f"Mean {label}",
        series=[points("Others", shown[1:]), points("Best", shown[:1])],
        note=f"Only the best {len(shown)} are drawn." if len(shown) < len(ranked) else "",
    )


def _require_score(what: str, wanted: float, got: float) -> None:
    if not (math.isclose(wanted, got, rel_tol=_TOLERANCE) or (math.isnan(wanted) and math.isnan(got))):
        raise CheckFailed(f"{what} differs from the local one.", expected=str(wanted), last_seen=str(got))


def _require_predictions(local: Any, remote: Any, X: Any) -> None:
    if differing := int((local.predict(X) != remote.predict(X)).sum()):
        raise CheckFailed(f"The cluster's estimator and the local one differ on {differing} of {len(X)} samples.")


def _plain(value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=lambda each: each.tolist()))
    except (AttributeError, TypeError, ValueError):
        return repr(value)


def _text(params: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}" for name, value in params.items()
    )


def _listed(candidates: Sequence[Mapping[str, Any]]) -> str:
    return f"{len(candidates)} candidates: {'; '.join(map(_text, candidates[:_BEST_SHOWN]))}"
