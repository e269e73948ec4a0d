"""`bayesianoptimization`, on scikit-optimize."""

from datetime import datetime
from typing import Any

import skopt
from optuna import distributions

from . import protocol
from .ranges import Space

_SETTINGS: protocol.Readers = {
    "base_estimator": protocol.one_of("GP", "RF", "ET", "GBRT"),
    "n_initial_points": protocol.at_least(0),
    "acq_func": protocol.one_of("gp_hedge", "LCB", "EI", "PI", "EIps", "PIps"),
    "acq_optimizer": protocol.one_of("auto", "sampling", "lbfgs"),
    "random_state": protocol.at_least(0),
}


def validate(spec: Any) -> None:
    _optimizer(Space(spec), protocol.read_settings(spec.algorithm, _SETTINGS), seed=None)


def suggest(request: Any) -> list[Any]:
    spec = request.experiment.spec
    space, settings = Space(spec), protocol.read_settings(spec.algorithm, _SETTINGS)
    optimizer = _optimizer(space, settings, protocol.seed_for(request, settings))
    if observations := _observations(request, space):
        is_per_second = optimizer.acq_func.endswith("ps")
        results = [[loss, seconds] if is_per_second else loss for _, loss, seconds in observations]
        optimizer.tell([draws for draws, _, _ in observations], results)
    count = request.current_request_number
    drawn = [optimizer.ask()] if count == 1 else optimizer.ask(count)  # A batch fits the model again for each point.
    return [protocol.suggestion(space.point_of(_on_steps(each, space))) for each in drawn]


def _optimizer(space: Space, settings: dict[str, Any], seed: int | None) -> Any:
    initial = max(settings.get("n_initial_points", 10), 1)  # No model can choose the very first point.
    options = {"base_estimator": "GP", **settings, "n_initial_points": initial, "random_state": seed}
    return skopt.Optimizer([_dimension(each) for each in space.distributions.values()], **options)


def _dimension(distribution: Any) -> Any:
    if isinstance(distribution, distributions.CategoricalDistribution):
        return skopt.space.Categorical(distribution.choices)
    if distribution.low == distribution.high:
        return skopt.space.Categorical([distribution.low])
    kind = skopt.space.Integer if isinstance(distribution, distributions.IntDistribution) else skopt.space.Real
    return kind(distribution.low, distribution.high, "log-uniform" if distribution.log else "uniform")


def _observations(request: Any, space: Space) -> list[tuple[list[Any], float, float]]:
    """Return each trial's draws, loss and seconds. One that runs counts as the worst, so that it is not repeated."""
    losses = [protocol.loss_of(each, request.experiment.spec.objective) for each in request.trials]
    worst = max((each for each in losses if each is not None), default=None)
    found = []
    for trial, known in zip(request.trials, losses, strict=True):
        loss, draws = worst if protocol.is_running(trial) else known, space.draws_of(protocol.point_of(trial))
        if loss is not None and draws is not None:
            found.append((list(draws.values()), loss, _seconds(trial.status)))
    return found


def _seconds(status: Any) -> float:
    if not (status.start_time and status.completion_time):
        return 1
    elapsed = datetime.fromisoformat(status.completion_time) - datetime.fromisoformat(status.start_time)
    return max(elapsed.total_seconds(), 1)


def _on_steps(drawn: list[Any], space: Space) -> dict[str, Any]:
    """Name the draws, and move each to its nearest step. scikit-optimize knows no steps."""
    draws = {}
    for (name, distribution), draw in zip(space.distributions.items(), drawn, strict=True):
        step = getattr(distribution, "step", None)
        draws[name] = distribution.low + round((draw - distribution.low) / step) * step if step else draw
    return draws
