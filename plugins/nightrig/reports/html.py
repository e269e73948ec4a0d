"""Self-contained pages: no script, nothing loaded from outside, and every value escaped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from nightrig.reports.exhibits import Plot

WIDTH, HEIGHT = 760, 340
LEFT, RIGHT, TOP, BOTTOM = 68, 744, 22, 294
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


@dataclass(frozen=True)
class _Axis:
    ticks: list[float]
    start: float
    end: float

    def at(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


@dataclass(frozen=True)
class _PlotLayout:
    x: _Axis
    y: _Axis
    width: int = WIDTH
    height: int = HEIGHT

    def path(self, xs: Sequence[float], ys: Sequence[float]) -> str:
        return " ".join(f"{self.x.at(x):g},{self.y.at(y):g}" for x, y in zip(xs, ys, strict=True))


def _lay_out(plot: Plot) -> _PlotLayout:
    """Return the SVG coordinates with which `templates/exhibits.html` draws the plot."""
    xs = [x for series in plot.series for x in series.x] + [mark.x for mark in plot.marks]
    ys = [y for series in plot.series for y in (*series.y, *series.low, *series.high)]
    whole = all(float(x).is_integer() for series in plot.series for x in series.x)
    return _PlotLayout(_Axis(_ticks(xs, 10, smallest_step=int(whole)), LEFT, RIGHT), _Axis(_ticks(ys, 8), BOTTOM, TOP))


def _ticks(values: Sequence[float], most: int, smallest_step: float = 0) -> list[float]:
    """Return round numbers that enclose `values`."""
    low, high = min(values, default=0), max(values, default=1)
    if math.isclose(low, high):
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    rough = (high - low) / most
    magnitude = 10.0 ** math.floor(math.log10(rough))
    step = max(smallest_step, next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= rough))
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


_TEMPLATES.globals["lay_out"] = _lay_out
