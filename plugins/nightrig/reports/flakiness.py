"""Find the checks that keep flipping between passing and failing."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable

from pydantic import BaseModel, computed_field

from nightrig.reports.entry import Entry
from nightrig.reports.record import Status, check_name

_MIN_FLIPS = 3  # Two flips are a failure and its repair.


class FlakyCheck(BaseModel):
    check: str
    outcomes: list[bool]  # Whether it passed, the oldest first.

    @computed_field  # type: ignore[prop-decorator]
    @property
    def pass_rate(self) -> float:
        return sum(self.outcomes) / len(self.outcomes)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flips(self) -> int:
        return _flips(self.outcomes)


def flaky_checks(entries: Iterable[Entry]) -> list[FlakyCheck]:
    """Return the worst first. Only runs with the same params are compared, and only those that judged the check."""
    outcomes: dict[tuple[str, str], dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    counts_as = {Status.PASSED: True} | {each: False for each in Status if each.is_failure}
    latest = {}
    for entry in entries:
        given = {name: value for name, value in entry.conditions.params.items() if value is not None}
        params = json.dumps(given, sort_keys=True)
        for key, status in entry.results.items():
            if status in counts_as:
                outcomes[key][params].append(counts_as[status])
                latest[key] = entry
    flaky = []
    for (check, subject), by_params in outcomes.items():
        worst = max(by_params.values(), key=_flips)
        if _flips(worst) >= _MIN_FLIPS:
            name = check_name(check, latest[check, subject].title(check), subject)
            flaky.append(FlakyCheck(check=name, outcomes=worst))
    return sorted(flaky, key=lambda each: (-each.flips, each.check))


def _flips(outcomes: list[bool]) -> int:
    return sum(one != other for one, other in itertools.pairwise(outcomes))
