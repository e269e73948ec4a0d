"""Wait for an event about an object."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api.errors import ignore_status
from nightrig.kube.api.kinds import EVENT, Kind, Target
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import CREATE
from nightrig.kube.waits.spec import Outcome, Wait, subject_key
from nightrig.operators import wording
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run
from nightrig.sensors.base import Sensor


class EventSensor(Sensor):
    """Wait for an event about `resource`, or about each of several. The output is the event.

    Earlier events count, unless they are about an earlier object of the same name.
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

    def _describe_goal(self) -> str:
        fields = {key: wording.value(each) for key, each in self._fields.items()}
        event = f"a {fields['type']} event" if "type" in fields else "an event"
        event += f" {fields['reason']}" if "reason" in fields else ""
        event += f" from {fields['source']}" if "source" in fields else ""
        states = [wording.condition(each) for each in self.until if not (isinstance(each, str) and each == CREATE)]
        return f"{event} about {self._describe_resource()}{f', with {wording.listed(states)}' if states else ''}"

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

    def _build_waits(self, attempt: Attempt) -> list[Wait]:
        planned = super()._build_waits(attempt)
        ignored = attempt.once("ignored_events", lambda: sorted(self._earlier_subjects(attempt.run)))
        return [each.model_copy(update={"ignored_events": ignored}) for each in planned]

    def _earlier_subjects(self, run: Run) -> Iterator[str]:
        """Yield the `subject_key` of the events that are about neither the present object nor one of this run."""
        for events, subject in self._subjects.items():
            if subject.uids:
                continue
            listed, present = list(run.cluster.iter_objects(events)), _present(run, subject)
            for event in listed:
                if _is_about_an_earlier_object(event, present, run.started):
                    yield subject_key(event)

    def _finish(self, attempt: Attempt, outcomes: Sequence[Outcome]) -> Any:
        output = super()._finish(attempt, outcomes)
        for outcome, events in zip(outcomes, self._targets(attempt), strict=True):
            subject = self._subjects[events]
            if not (outcome.objects or subject.uids or _present(attempt.run, subject)):
                attempt.step.summary += f"\nDid not find {subject}, so check its name if it should exist."
        return output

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


def _present(run: Run, subject: Target) -> dict[str, Object]:
    """Return the subject's objects by name. Waiting for events needs no right to list them, so there may be none."""
    with ignore_status(403):
        return {objects.name(each): each for each in run.cluster.iter_objects(subject, metadata_only=True)}
    return {}


def _is_about_an_earlier_object(event: Object, present: Mapping[str, Object], run_started: float) -> bool:
    obj = present.get(event["involvedObject"].get("name", ""))
    if obj and subject_key(event) != objects.uid(event):
        return subject_key(event) != objects.uid(obj)
    since = objects.epoch_seconds(obj["metadata"]["creationTimestamp"]) if obj else int(run_started)
    return objects.epoch_seconds(event["metadata"]["creationTimestamp"]) < since
