"""Wait for objects to reach a state."""

from collections.abc import Sequence
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube.api.kinds import Target
from nightrig.kube.waits.spec import Outcome
from nightrig.operators import wording
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run
from nightrig.sensors.base import Sensor


class ConditionSensor(Sensor):
    """Wait until objects meet a condition. They need not exist yet. The output is each as it was at that moment.

    :param count: how many objects a selection must have. By default, at least one.
    :param match: whether `all` of a selection must meet the condition, or `any` one.
    """

    def __init__(self, *, count: int | None = None, match: str = "all", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count = count
        self.match = match

    def describe_output(self) -> str:
        return self._describe_resource()

    def _describe_goal(self) -> str:
        count = "" if self.count is None else f"exactly {wording.value(self.count)} of "
        return f"{'any one of ' if self.match == 'any' else ''}{count}{super()._describe_goal()}"

    def validate(self, run: Run) -> None:
        super().validate(run)
        if self.match not in ("all", "any"):
            raise SetupError(f"match is {self.match!r}. Use 'all' or 'any'.")
        if self.count is not None and (type(self.count) is not int or self.count < 1):
            raise SetupError(f"count is {self.count!r}. Give a whole number above 0, or wait until='delete'.")

    def _targets(self, attempt: Attempt) -> list[Target]:
        return [self._target(attempt.run, each) for each in self._resolve_references(attempt)]

    def _wait_options(self, target: Target) -> dict[str, Any]:
        return {} if target.name else {"count": self.count, "any_one": self.match == "any"}

    def _output(self, outcomes: Sequence[Outcome]) -> Any:
        return self._one_or_list([each for outcome in outcomes for each in outcome.objects])
