"""Read the metrics of an Experiment's trials, and show them as a table and a plot."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from nightrig.kube import objects
from nightrig.kube.diagnosis.findings import Finding
from nightrig.kube.evidence import Evidence
from nightrig.kube.objects import Object
from nightrig.reports.exhibits import Exhibit, Mark, Plot, Series, Table

_UNAVAILABLE = "unavailable"
# Katib's default filter keeps only the sign of `-inf`, and nothing of `nan`.
_NOT_FINITE = re.compile(r"[+-]?(nan|inf(inity)?)?", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?\.?\d")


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
    text = _latest(observation, experiment["spec"]["objective"]["objectiveMetricName"])
    return None if text == _UNAVAILABLE or _NOT_FINITE.fullmatch(text) else objects.shortened(text, 300)


def reported_no_number(trial: Object) -> bool:
    """Whether Katib got a last value for the trial's objective, and it is not a finite number."""
    observation, metric = objects.get_in(trial, "status", "observation"), _metric(trial)
    return _latest(observation, metric) != _UNAVAILABLE and metric_value(observation, metric, "latest") is None


def non_numeric_metrics(evidence: Evidence, failure: str) -> Iterator[Finding]:
    """Yield a finding for each trial that printed no number for its objective, if that can explain the failure."""
    is_unfinished = any(each["kind"] == "Experiment" and not objects.has_succeeded(each) for each in evidence.objects)
    for trial in (each for each in evidence.objects if objects.group_kind(each) == "Trial.kubeflow.org"):
        title, metric = objects.title(trial), _metric(trial)
        observation = objects.get_in(trial, "status", "observation")
        is_relevant = is_unfinished or metric in re.findall(r"[\w/.-]*\w", failure)
        has_ended = objects.has_succeeded(trial) or objects.is_true(trial, "MetricsUnavailable")
        if not (metric and is_relevant and has_ended) or metric_value(observation, metric, "latest") is not None:
            continue
        pods = {objects.name(each) for each in objects.descendants([trial], evidence.objects)}
        printed = _last_printed("\n".join(log.text for log in evidence.logs if log.pod in pods), metric)
        if printed and not _NUMBER.match(printed):
            text = f"{title} printed {metric}={objects.shortened(printed, 80)}, which is not a finite number."
            yield Finding(title, ("printed", metric, printed), text)
        elif reported_no_number(trial):
            yield Finding(title, ("reported", metric), f"{title} reported a {metric} that is not a finite number.")


def exhibits(name: str, experiment: Object, dependants: Sequence[Object], first_round: int) -> list[Exhibit]:
    """Return the table and the plot. `first_round` is the number of trials before any resume."""
    trials = [each for each in dependants if each["kind"] == "Trial"]
    trials.sort(key=lambda trial: (trial["metadata"]["creationTimestamp"], objects.name(trial)))
    goal = experiment["spec"]["objective"]
    metric = goal["objectiveMetricName"]
    best_name = objects.get_in(experiment, "status", "currentOptimalTrial", "bestTrialName")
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
        note=f"The best is {best_name}." if best_name else "",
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


def exhibits_so_far(obj: Object, evidence: Evidence, subject: str) -> list[Exhibit]:
    """Return the table and the plot of an Experiment on which a check has failed, if it has trials."""
    goal = objects.get_in(obj, "spec", "objective")
    if objects.group_kind(obj) != "Experiment.kubeflow.org" or not isinstance(goal, dict):
        return []
    found = [each for each in objects.descendants([obj], evidence.objects) if each["kind"] == "Trial"]
    if not (found and goal.keys() >= {"type", "objectiveMetricName"}):
        return []
    return exhibits(subject or objects.name(obj), obj, found, first_round=len(found))


def _metric(trial: Object) -> str:
    return str(objects.get_in(trial, "spec", "objective", "objectiveMetricName") or "")


def _latest(observation: Any, metric: str) -> str:
    """Return a metric's last value as Katib wrote it. It leaves an empty one out."""
    found = [each for each in objects.get_in(observation, "metrics") or [] if each.get("name") == metric]
    return str(found[0].get("latest") or "") if found else _UNAVAILABLE


def _last_printed(log: str, metric: str) -> str:
    """Return the last value in `metric=value`, in JSON's `"metric": value`, or in `metric: nan`."""
    separator = r"""(?:[ \t]*=|":|:(?=[ \t]*[+-]?(?i:nan|inf)\b))"""
    values = re.findall(rf"""(?<![\w-]){re.escape(metric)}{separator}[ \t]*["']?([^\s,;"'}}]+)""", log)
    return str(values[-1]) if values else ""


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
