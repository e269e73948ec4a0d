"""An Experiment's parameters as Optuna's distributions, and the conversion between a draw and Katib's text."""

import math
from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any

from optuna import distributions

from .protocol import Point, katib


class Range:
    """A list, or a uniform or log-uniform range."""

    def __init__(self, parameter: Any) -> None:
        space = parameter.feasible_space
        log = space.distribution == katib.LOG_UNIFORM
        self._step = None if log else space.step  # Optuna cannot step through a logarithmic range.
        self._read: Callable[[str], Any]
        if parameter.parameter_type in (katib.CATEGORICAL, katib.DISCRETE):
            self._read, self.drawn_from = str, distributions.CategoricalDistribution(tuple(space.list))
        elif parameter.parameter_type == katib.INT:
            self._read = int
            self.drawn_from = distributions.IntDistribution(int(space.min), int(space.max), log, int(self._step or 1))
        else:
            self._read = float
            self.drawn_from = distributions.FloatDistribution(
                float(space.min), float(space.max), log, float(self._step) if self._step else None
            )

    def text_of(self, draw: Any) -> str:
        return f"{draw:.15g}" if self._step and self._read is float else str(draw)  # 0.3, not 0.30000000000000004.

    def draw_of(self, text: str) -> Any:
        return self._read(text)


class BellRange:
    """A normal or log-normal range. As upstream, min to max spans six standard deviations. A draw is a quantile."""

    def __init__(self, parameter: Any) -> None:
        space = parameter.feasible_space
        self._is_whole, self._is_log = parameter.parameter_type == katib.INT, space.distribution == katib.LOG_NORMAL
        self._min, self._max, self._step = float(space.min), float(space.max), float(space.step or 0)
        if self._min >= self._max or (self._is_log and self._min <= 0):
            raise ValueError("min must be below max, and above 0 for logNormal")
        low, high = self._scaled(self._min), self._scaled(self._max)
        self._bell = NormalDist((low + high) / 2, (high - low) / 6)
        self.drawn_from = distributions.FloatDistribution(self._bell.cdf(low), self._bell.cdf(high))

    def text_of(self, draw: float) -> str:
        value = math.exp(self._bell.inv_cdf(draw)) if self._is_log else self._bell.inv_cdf(draw)
        if self._step:
            value = self._min + round((value - self._min) / self._step) * self._step
        value = min(max(value, self._min), self._max)
        return str(round(value)) if self._is_whole else f"{value:.15g}"

    def draw_of(self, text: str) -> float:
        return self._bell.cdf(self._scaled(float(text)))

    def _scaled(self, value: float) -> float:
        return math.log(value) if self._is_log else value


class Space:
    """All the parameters of an Experiment."""

    def __init__(self, spec: Any) -> None:
        self._ranges = {each.name: _range_of(each) for each in spec.parameter_specs.parameters}
        self.distributions = {name: each.drawn_from for name, each in self._ranges.items()}

    def point_of(self, draws: Mapping[str, Any]) -> Point:
        return {name: self._ranges[name].text_of(draw) for name, draw in draws.items()}

    def draws_of(self, point: Point) -> dict[str, Any] | None:
        """Return None for a point outside the space: it is from a same-named Experiment in another namespace."""
        try:
            draws = {name: each.draw_of(point[name]) for name, each in self._ranges.items()}
        except (KeyError, ValueError):
            return None
        return draws if all(_contains(self.distributions[name], draw) for name, draw in draws.items()) else None


def _range_of(parameter: Any) -> Range | BellRange:
    is_number = parameter.parameter_type in (katib.INT, katib.DOUBLE)
    is_bell = is_number and parameter.feasible_space.distribution in (katib.NORMAL, katib.LOG_NORMAL)
    try:
        return BellRange(parameter) if is_bell else Range(parameter)
    except ValueError as error:
        raise ValueError(f"parameter {parameter.name}: {error}") from None


def _contains(distribution: Any, draw: Any) -> bool:
    if isinstance(distribution, distributions.CategoricalDistribution):
        return draw in distribution.choices
    steps = (draw - distribution.low) / distribution.step if distribution.step else 0
    return bool(distribution.low <= draw <= distribution.high and abs(steps - round(steps)) < 1e-8)
