"""The overview as text."""

import re
from collections.abc import Iterator

from rich.text import Text

from nightrig.reports.history import Cause
from nightrig.reports.overview import Breakage, Overview
from nightrig.reports.record import Status

_MARKS = {
    Status.PASSED: ("+", "green"),
    Status.FAILED: ("F", "bold red"),
    Status.ERROR: ("E", "bold yellow"),
    Status.INTERRUPTED: ("i", "dim"),
}
_NO_RUN = (".", "dim")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")  # A pod's log must not be able to move the cursor.


def lines(overview: Overview) -> Iterator[Text]:
    yield Text(overview.headline, "bold red" if overview.red else "bold")
    if not overview.scenarios:
        return
    yield Text()
    yield from _grid(overview)
    for scenario in overview.scenarios:
        if scenario.breakage:
            yield Text()
            yield Text(f"{scenario.dag_id} is red", "bold red")
            yield from (Text(f"  {line}") for line in explanation(scenario.latest.cause, scenario.breakage))
    if flaky := [(scenario, check) for scenario in overview.scenarios for check in scenario.flaky]:
        yield Text()
        yield Text("Flaky checks", "bold")
        for scenario, check in flaky:
            figures = f"{check.pass_rate:4.0%} of {len(check.outcomes)} passed, {check.flips} flips"
            yield Text(f"  {figures}  {scenario.dag_id}: {one_line(check.check)}")


def explanation(cause: Cause | None, breakage: Breakage) -> Iterator[str]:
    """Yield the lines that say why a scenario is red, since when, and what changed."""
    if cause:
        yield one_line(cause.headline)
    if cause and cause.likely:
        yield one_line(f"Likely cause: {cause.likely}")
    yield f"Since {breakage.first_red.ended:%Y-%m-%d %H:%M %Z}, {breakage.red_runs} run{'s' * (breakage.red_runs > 1)}."
    if not breakage.last_green:
        yield "It has never been green."
        return
    last_green = f"the last green run ({breakage.last_green.ended:%Y-%m-%d %H:%M %Z})"
    yield f"Changed after {last_green}:" if breakage.changes else f"No change was seen after {last_green}."
    for change in breakage.changes:
        yield one_line(f"  {change.title}: {change.before} -> {change.after}")


def one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)


def _grid(overview: Overview) -> Iterator[Text]:
    width = max(len(each.dag_id) for each in overview.scenarios)
    for scenario in overview.scenarios:
        state = Text(f"{scenario.state:7}", {"red": "bold red", "green": "green"}.get(scenario.state, "dim"))
        last = f"  last run {scenario.latest.ended:%Y-%m-%d %H:%M}"
        marks = {night.date: _MARKS[night.verdict] for night in scenario.nights}
        nights = [marks.get(date, _NO_RUN) for date in overview.dates]
        yield Text.assemble(f"{scenario.dag_id:{width}}  ", state, *nights, last)
    legend = "+ passed, F failed, E error, i interrupted, . no run"
    yield Text(f"{overview.dates[0]} to {overview.dates[-1]}, {overview.timezone}: {legend}", "dim")
