"""Wait for an event about an object."""

from collections.abc import Sequence
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube.api.kinds import EVENT, Kind, Target
from nightrig.kube.waits.conditions import CREATE
from nightrig.kube.waits.spec import Outcome
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run
from nightrig.sensors.base import Sensor


class EventSensor(Sensor):
    """Wait for an event about `resource`, or about each of several. Earlier events count. The output is the event.

    `until` is a condition on an event with the given fields, and `fail_on` on any event about the resource.

    :param reason: the event's reason.
    :param type: `Normal` or `Warning`.
    :param source: the component that reports it.
    """

    def __init__(
        self, *, reason: str = "", type: str = "", source: str = "", until: Any = CREATE, **kwargs: Any
    ) -> None:
        super().__init__(until=until, **kwargs)
        self._fields = {key: value for key, value in (("type", type), ("reason", reason), ("source", source)) if value}
        self._subjects: dict[Target, Target] = {}

    def validate(self, run: Run) -> None:
        super().validate(run)
        if self._fields.get("type") not in (None, "Normal", "Warning"):
            raise SetupError(f"type is {self._fields['type']!r}. Use 'Normal' or 'Warning'.")
        if self.selector:
            raise SetupError("Events cannot be found by their objects' labels. Pass the objects as resource.")

    def _kinds(self, run: Run) -> list[Kind]:
        return [EVENT]

    def _targets(self, attempt: Attempt) -> list[Target]:
        subjects = [self._target(attempt.run, each) for each in self._resolve_references(attempt)]
        self._subjects = {self._events_about(each): each for each in subjects}
        return list(self._subjects)

    def _events_about(self, subject: Target) -> Target:
        about = {"kind": subject.kind.name, "name": subject.name, "uid": "".join(subject.uids)}
        fields = {f"involvedObject.{key}": value for key, value in about.items() if value}
        escaped = str.maketrans({"\\": "\\\\", ",": "\\,", "=": "\\="})
        selector = ",".join(f"{key}={value.translate(escaped)}" for key, value in fields.items())
        return Target(EVENT, subject.namespace or "default", fields=selector)

    def _wait_options(self, target: Target) -> dict[str, Any]:
        event = " ".join(filter(None, [self._fields.get("type"), "event", self._fields.get("reason")]))
        return {"any_one": True, "matching": self._fields, "member": f"{event} about {self._subjects[target]}"}

    def _output(self, outcomes: Sequence[Outcome]) -> Any:
        return self._one_or_list([each for outcome in outcomes for each in outcome.objects[-1:]])
