"""The overview in Prometheus's text format. Every metric is a gauge."""

import datetime
from collections.abc import Iterator
from typing import get_args

from nightrig.reports.overview import Overview
from nightrig.reports.scenario_state import NoticeKind, Scenario

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_HELP = {
    "scenarios": "The number of scenarios that have run and may be read.",
    "scenario_state": "1 for the scenario's state, and 0 for the other two: green, red or unknown.",
    "scenario_overdue": "1 if a scheduled run did not come.",
    "scenario_last_run_timestamp_seconds": "When the last full run ended.",
    "scenario_last_run_age_seconds": "The time since the last full run ended.",
    "scenario_red_age_seconds": "The time since the first red run, while the scenario is red.",
    "scenario_red_outside_checks": "1 if a task that serves no check failed in the latest red run, and otherwise 0.",
    "scenario_notice": "1 for each kind of notice that the overview shows, and 0 for the others.",
    "check_state": "1, with the check's state in the latest run that judged it.",
    "check_age_seconds": "The time since a run judged the check.",
    "check_failing_age_seconds": "The time since the check first failed, while it is failing.",
    "subject_unchecked_nights": "The nights for which no check has been applicable to a subject, while that lasts.",
    "measurement": "The latest value from a full run, in the unit that the label gives.",
    "measurement_timestamp_seconds": "When the run that measured the latest value ended.",
    "measurement_median": "The median of the recent runs, or of those before a slowdown.",
    "measurement_slowdown": "1 while the measurement is lastingly worse than its median, and otherwise 0.",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

_Sample = tuple[str, dict[str, str], float]


def render(overview: Overview) -> str:
    now = datetime.datetime.now(datetime.UTC)
    lines: dict[str, list[str]] = {name: [] for name in _HELP}
    lines["scenarios"].append(f"nightrig_scenarios {len(overview.scenarios)}\n")
    for scenario in overview.scenarios:
        for name, own, value in (*_of_scenario(scenario, now), *_of_checks(scenario, now), *_of_measurements(scenario)):
            labels = {"scenario": scenario.dag_id, **own}
            text = ",".join(f'{key}="{each.translate(_ESCAPES)}"' for key, each in labels.items() if each)
            lines[name].append(f"nightrig_{name}{{{text}}} {value:.15g}\n")
    return "".join(
        f"# HELP nightrig_{name} {_HELP[name]}\n# TYPE nightrig_{name} gauge\n{''.join(samples)}"
        for name, samples in lines.items()
        if samples
    )


def _of_scenario(scenario: Scenario, now: datetime.datetime) -> Iterator[_Sample]:
    for state in ("green", "red", "unknown"):
        yield "scenario_state", {"state": state}, scenario.state == state
    yield "scenario_overdue", {}, scenario.overdue_since is not None
    kinds = {each.kind for each in scenario.notices}
    yield "scenario_red_outside_checks", {}, scenario.is_red_beyond_its_checks or "task_failed" in kinds
    for kind in get_args(NoticeKind):
        yield "scenario_notice", {"kind": kind}, kind in kinds
    if scenario.last_full_run:
        yield "scenario_last_run_timestamp_seconds", {}, scenario.last_full_run.timestamp()
        yield "scenario_last_run_age_seconds", {}, _age(scenario.last_full_run, now)
    if scenario.breakage:
        yield "scenario_red_age_seconds", {}, _age(scenario.breakage.first_red.ended, now)


def _of_checks(scenario: Scenario, now: datetime.datetime) -> Iterator[_Sample]:
    failing = {(each.check, each.subject): each for each in scenario.failing}
    for each in scenario.checks:
        labels, failure = {"check": each.check, "subject": each.subject}, failing.get((each.check, each.subject))
        yield "check_state", {**labels, "state": failure.tone if failure else each.status}, 1
        yield "check_age_seconds", labels, _age(each.judged, now)
        if failure:
            yield "check_failing_age_seconds", labels, _age(failure.since, now)
    for unchecked in scenario.unchecked:
        yield "subject_unchecked_nights", {"subject": unchecked.subject}, unchecked.nights


def _of_measurements(scenario: Scenario) -> Iterator[_Sample]:
    caveats = {(each.name, each.subject): " ".join(each.caveats) for each in scenario.slowdowns}
    for each in scenario.measurements:
        labels, caveat = {"name": each.name, "subject": each.subject}, caveats.get((each.name, each.subject))
        yield "measurement", {**labels, "unit": each.unit}, each.latest
        yield "measurement_timestamp_seconds", labels, each.measured.timestamp()
        if each.median is not None:
            yield "measurement_median", {**labels, "unit": each.unit}, each.median
        yield "measurement_slowdown", {**labels, "caveat": caveat or ""}, caveat is not None


def _age(time: datetime.datetime, now: datetime.datetime) -> int:
    return max(0, round((now - time).total_seconds()))
