"""Which checks keep changing their minds. Pure functions."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping

from pydantic import BaseModel, computed_field

from nightrig.reports.record import Status

_LEAST_FLIPS = 2  # One flip is a breakage or a repair.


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
        return sum(one != other for one, other in itertools.pairwise(self.outcomes))


def among(runs: Iterable[Mapping[str, Status]]) -> list[FlakyCheck]:
    """The worst first. A check that did not run says nothing about itself."""
    outcomes = defaultdict(list)
    for checks in runs:
        for name, status in checks.items():
            if status in (Status.PASSED, Status.FAILED, Status.ERROR):
                outcomes[name].append(status is Status.PASSED)
    judged = (FlakyCheck(check=name, outcomes=each) for name, each in outcomes.items())
    return sorted((each for each in judged if each.flips >= _LEAST_FLIPS), key=lambda each: (-each.flips, each.check))
