"""The metadata and status that a capture reads of every object."""

from datetime import datetime
from typing import Any

from nightrig.simulator.inputs.validation import Model, Text, Time


class Owner(Model):
    kind: Text = ""
    name: Text = ""


class _Metadata(Model):
    name: Text = ""
    namespace: Text = ""
    creation_timestamp: Time = None
    labels: dict[Any, Text] = {}  # noqa: RUF012 (pydantic copies it)
    owner_references: tuple[Owner, ...] = ()


class _Condition(Model):
    type: Text = ""
    status: Text = ""
    last_transition_time: Time = None
    last_heartbeat_time: Time = None


class _Status(Model):
    phase: Text = ""
    conditions: tuple[_Condition, ...] = ()
    start_time: Time = None
    completion_time: Time = None


class Header(Model):
    """Any object. Its spec is in `extra`."""

    metadata: _Metadata = _Metadata()
    status: _Status = _Status()

    @property
    def namespace(self) -> str:
        return self.metadata.namespace or "default"

    @property
    def times(self) -> list[datetime]:
        times = [self.metadata.creation_timestamp, self.status.start_time, self.status.completion_time]
        for condition in self.status.conditions:
            times += [condition.last_transition_time, condition.last_heartbeat_time]
        return list(filter(None, times))

    def since(self, *types: str) -> datetime | None:
        """Return when one of these conditions became true, or None if none is."""
        true = (each for each in self.status.conditions if each.type in types and each.status.lower() == "true")
        return next((each.last_transition_time for each in true), None)
