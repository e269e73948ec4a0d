"""`grid`, on Optuna's sampler: every combination once, in an order that `random_state` shuffles."""

import math
from decimal import Decimal, InvalidOperation
from typing import Any

import grpc
import optuna

from . import protocol
from .protocol import katib

_SETTINGS = {"random_state": protocol.at_least(0)}
_MAX_POINTS = 1_000_000  # Optuna holds them all in memory.


def validate(spec: Any) -> None:
    protocol.read_settings(spec.algorithm, _SETTINGS)
    if spec.max_trial_count > (size := _size(_axes(spec))):
        raise ValueError(f"maxTrialCount is {spec.max_trial_count}, but the grid has only {size} points")


def suggest(request: Any) -> list[Any]:
    spec = request.experiment.spec
    axes, seed = _axes(spec), protocol.read_settings(spec.algorithm, _SETTINGS).get("random_state", 0)
    if request.total_request_number > _size(axes):
        raise protocol.Refusal(grpc.StatusCode.OUT_OF_RANGE, f"the grid has only {_size(axes)} points")
    space = {name: optuna.distributions.CategoricalDistribution(values) for name, values in axes.items()}
    study = optuna.create_study(sampler=optuna.samplers.GridSampler(axes, seed % 2**32))
    points = [study.ask(space).params for _ in range(request.total_request_number)]  # The same order every time.
    return [protocol.suggestion(each) for each in points[protocol.suggested_so_far(request) :]]


def _axes(spec: Any) -> dict[str, list[str]]:
    axes = {each.name: _values(each) for each in spec.parameter_specs.parameters}
    if _size(axes) > _MAX_POINTS:
        raise ValueError(f"the grid has over {_MAX_POINTS} points")
    return axes


def _size(axes: dict[str, list[str]]) -> int:
    return math.prod(map(len, axes.values()))


def _values(parameter: Any) -> list[str]:
    space = parameter.feasible_space
    if parameter.parameter_type in (katib.CATEGORICAL, katib.DISCRETE):
        return list(dict.fromkeys(space.list))
    if parameter.parameter_type == katib.DOUBLE and not space.step:
        raise ValueError(f"parameter {parameter.name}: grid needs a step for a double")
    try:
        low, high, step = Decimal(space.min), Decimal(space.max), Decimal(space.step or 1)
        count = int((high - low) // step) + 1 if step > 0 and low <= high else 0
    except InvalidOperation:
        count = 0
    if not 0 < count <= _MAX_POINTS:
        raise ValueError(f"parameter {parameter.name}: min, max and step must give 1 to {_MAX_POINTS} numbers")
    return [f"{(low + index * step).normalize():f}" for index in range(count)]
