"""Fail early on an error that only a controller's log shows."""

import contextlib
from collections.abc import Mapping
from typing import Any

from nightrig.errors import CheckFailed, NightrigError
from nightrig.kube import evidence, objects
from nightrig.kube.diagnosis import controllers
from nightrig.kube.writes import deleting
from nightrig.operators.resources import ResourceOperator
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import CLOCK_SKEW_SECONDS


class ControllerLogOperator(ResourceOperator):
    """Fail if one of the scenario's controllers has logged an error about `resource`, and otherwise pass it on.

    Passing proves nothing, since the log may be unreadable. It only saves a later wait from running to its timeout.
    After a failure the object is deleted, since the controllers would go on retrying it.

    :param error: the text of an error from which the controller never recovers.
    :param problem: what that means for the object, as the rest of a sentence that starts with its name.
    """

    def __init__(self, *, error: str, problem: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.error = error
        self.problem = problem

    def describe(self, params: Mapping[str, Any]) -> str:
        return f'Fails if a controller has logged "{self.error}" about {self._describe_resource()}.'

    def describe_output(self) -> str:
        return self._describe_resource()

    def perform(self, attempt: Attempt) -> Any:
        run, (obj,) = attempt.run, self._get_objects(attempt)
        found = evidence.controllers(run.cluster, run.scenario.controllers, run.started - CLOCK_SKEW_SECONDS)
        place = objects.namespace(obj), objects.name(obj)
        if logged := [line for each in found for line in controllers.logged_with(each, self.error, *place)]:
            raise CheckFailed(f"{objects.title(obj)} {self.problem}\n{logged[0]}")
        attempt.step.summary = f"No log that could be read rules out a start of {objects.title(obj)}."
        return obj

    def _diagnose(self, attempt: Attempt, error: CheckFailed) -> None:
        hopeless = attempt.seen[:1]
        super()._diagnose(attempt, error)
        with contextlib.suppress(NightrigError):  # The cleanup tries again.
            deleting.delete(attempt.run.cluster, list(filter(attempt.run.owner.marked, hopeless)))
