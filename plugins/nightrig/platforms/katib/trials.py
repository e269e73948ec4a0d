"""Read the metrics of an Experiment's trials, and show them as a table and a plot."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.reports.exhibits import Exhibit, Mark, Plot, Series, Table

_NO_VALUE = ("unavailable", "nan", "inf", "+inf", "-inf")


def metric_value(observation: Any, metric: str, field: str) -> float | None:
    """Return a metric's `min`, `max` or `latest`. Katib writes them as text, and `unavailable` for none."""
    texts = [each.get(field) for each in objects.get_in(observation, "metrics") or [] if each.get("name") == metric]
    try:
        value = float(texts[0])
    except (IndexError, TypeError, ValueError):
        return None
    return value if math.isfinite(value) else None


def objective(experiment: Object, observation: Any) -> float | None:
    """Return the value by which Katib ranks a trial."""
    wanted = experiment["spec"]["objective"]
    metric = wanted["objectiveMetricName"]
    strategies = {each["name"]: each["value"] for each in wanted.get("metricStrategies") or []}
    value = metric_value(observation, metric, strategies.get(metric) or wanted["type"][:3])
    return metric_value(observation, metric, "latest") if value is None else value


def is_better(experiment: Object, value: float, than: float) -> bool:
    return value < than if experiment["spec"]["objective"]["type"] == "minimize" else value > than


def display_value(experiment: Object, observation: Any) -> float | str | None:
    """Return the objective's value for a report. For an architecture search it is text."""
    if (number := objective(experiment, observation)) is not None:
        return number
    metric = experiment["spec"]["objective"]["objectiveMetricName"]
    texts = [each.get("latest") for each in objects.get_in(observation, "metrics") or [] if each.get("name") == metric]
    return next((objects.shortened(each, 300) for each in texts if each and each.lower() not in _NO_VALUE), None)


def exhibits(name: str, experiment: Object, dependants: Sequence[Object], first_round: int) -> list[Exhibit]:
    """Return the table and the plot. `first_round` is the number of trials before any resume."""
    trials = [each for each in dependants if each["kind"] == "Trial"]
    trials.sort(key=lambda trial: (trial["metadata"]["creationTimestamp"], objects.name(trial)))
    goal = experiment["spec"]["objective"]
    metric, best_name = goal["objectiveMetricName"], experiment["status"]["currentOptimalTrial"].get("bestTrialName")
    values = [objective(experiment, objects.get_in(each, "status", "observation")) for each in trials]
    cells = [display_value(experiment, objects.get_in(each, "status", "observation")) for each in trials]
    best = next((index for index, each in enumerate(trials) if objects.name(each) == best_name), None)
    table = Table(
        title=f"{name}: trials",
        columns=["", "Trial", "Parameters", metric, "Duration"],
        rows=[
            [index + 1, objects.name(each), _parameters(each), "none" if value is None else value, _duration(each)]
            for index, (each, value) in enumerate(zip(trials, cells, strict=True))
        ],
        highlight=best,
        note=f"The best is {best_name}.",
    )
    points = {index + 1: value for index, value in enumerate(values) if value is not None}
    best_so_far = list(itertools.accumulate(points.values(), min if goal["type"] == "minimize" else max))
    plot = Plot(
        title=f"{name}: {metric} by trial",
        x_label="trial",
        y_label=f"{metric} ({goal['type']})",
        series=[
            Series(name="trial", x=list(points), y=list(points.values()), style="points"),
            Series(name="best so far", x=list(points), y=best_so_far),
        ],
        marks=[Mark(x=first_round + 0.5, label="resumed")] if first_round < len(trials) else [],
    )
    return [table, plot] if points else [table]


def _parameters(trial: Object) -> str:
    assigned = objects.get_in(trial, "spec", "parameterAssignments") or []
    return ", ".join(f"{each['name']}={objects.shortened(_rounded(each['value']), 80)}" for each in assigned)


def _rounded(text: str) -> str:
    try:
        return f"{float(text):.4g}" if "." in text else text
    except ValueError:
        return text


def _duration(trial: Object) -> str:
    start, end = (objects.get_in(trial, "status", key) for key in ("startTime", "completionTime"))
    return f"{objects.epoch_seconds(end) - objects.epoch_seconds(start):.0f} s" if start and end else ""
