"""The overview, and a comparison of two runs, as text."""

import re
from collections.abc import Iterator, Sequence

from rich.text import Text

from nightrig import plurals
from nightrig.reports import history
from nightrig.reports.changes import Change
from nightrig.reports.comparison import Comparison
from nightrig.reports.overview import Overview
from nightrig.reports.record import Status
from nightrig.reports.runs import Run, RunLink
from nightrig.reports.scenario_state import TIME, Failing, Scenario

_MARKS = {
    Status.PASSED: ("+", "green"),
    Status.FAILED: ("F", "bold red"),
    Status.ERROR: ("E", "bold yellow"),
    Status.INTERRUPTED: ("i", "dim"),
    Status.KNOWN_FAILURE: ("k", "yellow"),
    Status.NOT_APPLICABLE: ("n", "dim"),
}
_NO_RUN = (".", "dim")
_LEGEND = (
    "+ passed, F failed, E error, k known failure, p partial, P partial and red, n nothing applicable, "
    "i interrupted, . no run"
)
_STYLES = {"red": "bold red", "green": "green", "known": "yellow", "overdue": "bold yellow"}
_MAX_SLOWDOWNS = 10
_MAX_UNCHECKED = 20
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")  # A pod's log must not be able to move the cursor.


def lines(overview: Overview) -> Iterator[Text]:
    yield Text(overview.headline, {Status.FAILED: "bold red", Status.ERROR: "bold yellow"}.get(overview.tone, "bold"))
    for dag_ids, text in overview.notices:
        yield Text(one_line(f"  {', '.join(dag_ids)}: {text}"), "yellow")
    if not overview.scenarios:
        return
    yield Text()
    yield from _grid(overview)
    for scenario in overview.scenarios:
        if scenario.breakage or scenario.failing:
            yield Text()
            words = "is red" if scenario.breakage else "has failing checks"
            yield Text(f"{scenario.dag_id} {words}", "bold red" if scenario.breakage else "yellow")
            yield from (Text(f"  {line}") for line in explanation(scenario))
    for scenario in overview.scenarios:
        if scenario.slowdowns:
            yield Text()
            yield Text(f"{scenario.dag_id} has a slowdown", "bold yellow")
            yield from (Text(one_line(f"  {line}")) for line in _slowdowns(scenario))
    yield from _unchecked(overview)
    if flaky := [(scenario, check) for scenario in overview.scenarios for check in scenario.flaky]:
        yield Text()
        yield Text("Flaky checks", "bold")
        for scenario, check in flaky:
            figures = f"{check.pass_rate:4.0%} of {len(check.outcomes)} passed, {check.flips} flips"
            yield Text(f"  {figures}  {scenario.dag_id}: {one_line(check.check)}")


def explanation(scenario: Scenario) -> Iterator[str]:
    """Yield the lines that say what is failing, since when, and what changed."""
    return map(one_line, _explanation(scenario))


def comparison_lines(comparison: Comparison) -> Iterator[Text]:
    yield Text(comparison.headline, "bold")
    for label, run in (("Before", comparison.before), ("After", comparison.after)):
        yield Text(one_line(f"  {label:6}  {run.dag_id}  {run.ended:{TIME}}  {run.run_id}  {run.words}"))
    yield Text()
    for check in comparison.checks:
        before, after = (each.words if each else "absent" for each in (check.before, check.after))
        yield Text(one_line(f"{before:14} -> {after:14}  {check.name}"), "bold" if check.differs else "dim")
        for label, summary in (("Before", check.before_summary), ("After", check.after_summary)):
            if summary:
                yield Text(one_line(f"    {label}: {summary}"))
    yield Text()
    yield Text("What changed:" if comparison.changes else "No change was seen in versions, params or manifests.")
    yield from (Text(one_line(f"  {line}")) for line in _changes(comparison.changes))


def one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)


def _explanation(scenario: Scenario) -> Iterator[str]:
    cause, breakage = scenario.latest.cause, scenario.breakage
    if cause and breakage and scenario.is_red_beyond_its_checks:
        yield cause.headline
        if cause.likely:
            yield f"  Likely cause: {cause.likely}"
        yield from _since(breakage.first_red, breakage.red_runs, breakage.last_green, breakage.changes, "green run")
    for group in scenario.failing_groups:
        for each in group:
            yield from _failure(each)
        yield from _since(group[0].first_failure, group[0].runs, group[0].last_pass, group[0].changes, "pass")


def _unchecked(overview: Overview) -> Iterator[Text]:
    for scenario in overview.scenarios:
        if scenario.unchecked:
            yield Text()
            yield Text(f"Unchecked in {scenario.dag_id}", "bold")
        for each in scenario.unchecked[:_MAX_UNCHECKED]:
            yield Text(one_line(f"  {each.subject}, for {each.duration}: {each.reason}".rstrip(": ")))
        if more := len(scenario.unchecked[_MAX_UNCHECKED:]):
            yield Text(f"  … and {more} more, which --json lists")


def _slowdowns(scenario: Scenario) -> Iterator[str]:
    for group in scenario.slowdown_groups:
        yield from (f"{each.label} is {each.summary}" for each in group[:_MAX_SLOWDOWNS])
        if more := len(group[_MAX_SLOWDOWNS:]):
            yield f"… and {more} more, which --json lists"
        first = group[0]
        yield from (f"  {each}" for each in first.caveats)
        yield from _since(first.first_slow, first.runs, first.last_usual, first.changes, "usual run")


def _failure(failing: Failing) -> Iterator[str]:
    yield ": ".join(filter(None, [failing.name, failing.summary]))
    if known := failing.known:
        term = f", expired on {known.until}" if failing.is_expired else f" {known.term}"
        yield f"  Known failure{term}: {known.reason}"
    if failing.likely:
        yield f"  Likely cause: {failing.likely}"


def _since(first: Run, runs: int, good: Run | None, changes: Sequence[Change], noun: str) -> Iterator[str]:
    yield f"  Since {first.ended:{TIME}}, {plurals.count(runs, 'run')}."
    if not good:
        yield f"  The history has no {noun}."
        return
    last = f"the last {noun} ({good.ended:{TIME}})"
    yield f"  Changed after {last}:" if changes else f"  No change was seen after {last}."
    yield from (f"    {line}" for line in _changes(changes))


def _changes(changes: Sequence[Change]) -> Iterator[str]:
    for change in changes:
        yield f"{change.title}:" if change.diff else f"{change.title}: {change.before} -> {change.after}"
        yield from (f"  {line}" for line in change.diff.splitlines())


def _mark(run: RunLink) -> tuple[str, str]:
    mark, style = _MARKS[run.tone]
    if history.PARTIAL in run.tags and run.verdict is not Status.INTERRUPTED:
        return ("p", "dim") if run.verdict is Status.PASSED else ("P", style)
    return mark, style


def _grid(overview: Overview) -> Iterator[Text]:
    width = max(len(each.dag_id) for each in overview.scenarios)
    label_width = max(7, *(len(each.label) + 1 for each in overview.scenarios))
    for scenario in overview.scenarios:
        state = Text(f"{scenario.label:{label_width}}", _STYLES.get(scenario.label, "dim"))
        last = f"  last run {scenario.latest.ended:%Y-%m-%d %H:%M}"
        newest = scenario.nights[-1].all_runs[-1] if scenario.nights else scenario.latest
        if history.PARTIAL in newest.tags:
            is_latest = newest.stamp == scenario.latest.stamp
            last += " (partial)" if is_latest else f", then a partial run that {_outcome(newest)}"
        marks = {night.date: _mark(night.shown) for night in scenario.nights}
        nights = [marks.get(date, _NO_RUN) for date in overview.dates]
        yield Text.assemble(f"{scenario.dag_id:{width}}  ", state, *nights, last)
    yield Text(f"{overview.dates[0]} to {overview.dates[-1]}, {overview.timezone}: {_LEGEND}", "dim")


def _outcome(run: RunLink) -> str:
    return {Status.ERROR: "had an error", Status.INTERRUPTED: "was interrupted"}.get(run.verdict, run.verdict.words)
