"""Scenarios by nights, under one headline.

The page, the terminal and `nightrig history --json` all show this one model.
"""

import datetime
from collections.abc import Iterable, Sequence

from pydantic import BaseModel, computed_field

from nightrig import plurals
from nightrig.reports import scenario_loading, scenario_state, trend_plots
from nightrig.reports.record import Status
from nightrig.reports.scenario_state import Scenario
from nightrig.reports.trends import Slowdown
from nightrig.settings import Settings

FORMAT = 1
NIGHTS, MAX_NIGHTS = 30, 366

_HEADLINES = {  # By the kind of notice: what to say of one scenario, and of several.
    "overdue": ("is overdue", "are overdue"),
    "interrupted": ("keeps being interrupted", "keep being interrupted"),
    "not_applicable": ("had nothing applicable", "had nothing applicable"),
    "unreadable": ("has an entry that cannot be read", "have an entry that cannot be read"),
    "future": ("has a run dated in the future", "have a run dated in the future"),
    "stale": ("has not run for over a week", "have not run for over a week"),
}


class Overview(BaseModel):
    format: int = FORMAT
    timezone: str
    dates: list[datetime.date]
    scenarios: list[Scenario]
    idle_days: int = 0  # Since any scenario last had a full run.

    @property
    def red(self) -> list[Scenario]:
        return [each for each in self.scenarios if each.state == "red"]

    @property
    def slowdowns(self) -> list[Slowdown]:
        return [slowdown for each in self.scenarios for slowdown in each.slowdowns]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def headline(self) -> str:
        if not self.scenarios:
            return "No runs yet"
        parts = self._count(self.red, "is red", "are red")
        for kind, words in _HEADLINES.items():
            having = [each for each in self.scenarios if any(notice.kind == kind for notice in each.notices)]
            parts += self._count(having, *words)
        if not parts and self.idle_days >= scenario_state.STALE.days:
            return f"Nothing has run for {self.idle_days} days"
        parts += self._count([each for each in self.scenarios if each.slowdowns], "has a slowdown", "have a slowdown")
        if parts:
            return "; ".join(parts)
        if known := sum(bool(failure.known) for each in self.scenarios for failure in each.failing):
            return f"Nothing is red, with {plurals.count(known, 'known failure')}"
        return "All green" if self.tone is Status.PASSED else "Nothing is red"

    @property
    def tone(self) -> Status:
        """The status in whose colour the headline is shown."""
        if self.red or not self.scenarios:
            return Status.FAILED if self.red else Status.NOT_RUN
        is_well = all(each.label == "green" and not (each.notices or each.slowdowns) for each in self.scenarios)
        return Status.PASSED if is_well and self.idle_days < scenario_state.STALE.days else Status.ERROR

    @property
    def notices(self) -> list[tuple[list[str], str]]:
        """The text of each notice once, with the scenarios that have it."""
        found: dict[str, list[str]] = {}
        for scenario in self.scenarios:
            for notice in scenario.notices:
                found.setdefault(notice.text, []).append(scenario.dag_id)
        return [(dag_ids, text) for text, dag_ids in found.items()]

    def charts_of(self, scenario: Scenario) -> list[trend_plots.Chart]:
        return list(trend_plots.charts(scenario.measurements, scenario.slowdowns))

    def chart_of(self, slowdown: Slowdown) -> trend_plots.Chart:
        return trend_plots.of_one(slowdown)

    def _count(self, some: Sequence[Scenario], one: str, several: str) -> list[str]:
        total = len(self.scenarios)
        return [f"{len(some)} of {plurals.count(total, 'scenario')} {several if some[1:] else one}"] if some else []


def load(dag_ids: Iterable[str], nights: int = NIGHTS) -> Overview:
    zone = Settings().timezone
    now = datetime.datetime.now(zone)
    dates = [now.date() - datetime.timedelta(days=back) for back in reversed(range(nights))]
    scenarios = list(filter(None, (scenario_loading.load(each, dates[0], zone) for each in dag_ids)))
    scenarios.sort(key=lambda each: (each.state != "red", each.label == "green", each.dag_id))
    last_run = max((each.last_full_run for each in scenarios if each.last_full_run), default=now)
    return Overview(timezone=zone.key, dates=dates, scenarios=scenarios, idle_days=max(0, (now - last_run).days))
