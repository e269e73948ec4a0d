"""A wait and its outcome, as data that can travel between a worker and a triggerer."""

import pkgutil
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, PlainSerializer

from nightrig import old_names
from nightrig.errors import CheckFailed, Inconclusive, NightrigError, SetupError
from nightrig.kube import objects
from nightrig.kube.api.kinds import Target
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls


def import_path(function: Callable[..., Any]) -> str | None:
    """Return the path by which a triggerer can import the function, or None. It cannot import DAG files."""
    module, name = getattr(function, "__module__", ""), getattr(function, "__qualname__", "")
    folders = Path(getattr(sys.modules.get(module), "__file__", None) or "").parts
    if not {"site-packages", "dist-packages", "plugins"}.intersection(folders) or module.startswith("unusual_prefix_"):
        return None
    return f"{module}:{name}" if getattr(sys.modules.get(module), name, None) is function else None


def _function_at(path: str) -> Any:
    return pkgutil.resolve_name(old_names.MOVED.get(path, path))


# A function travels inside a dict, so that no condition given as text can ever name code to import.
_Condition = Annotated[
    str | Callable[..., Any],
    BeforeValidator(lambda value: _function_at(value["function"]) if isinstance(value, dict) else value),
    PlainSerializer(lambda value: {"function": import_path(value)} if callable(value) else value),
]


class Wait(BaseModel):
    target: Target
    until: list[_Condition]
    deadline: float  # Seconds since the epoch.
    began: float = 0  # When the wait first started, if that was not just now.
    fail_on: list[_Condition] = []
    args: dict[str, Any] = {}
    stable_for: float = 0
    count: int | None = None  # Of a selection: exactly so many. Otherwise, at least one.
    any_one: bool = False  # Of a selection: one object that meets the condition is enough.
    since: str = ""  # The resourceVersion from which history counts; empty for now.
    replays: bool = False  # Whether `since` is an earlier write, and not just the moment at which the wait began.
    after_a_gap: bool = False  # Whether `since` is later than that write, and what came between is lost.
    matching: dict[str, str] = {}  # Of events: the type, reason and source of those that `until` is about.
    first_state: Object | None = None  # The named object at `since`, if we hold it already.
    is_guard: bool = False  # It only looks out for `fail_on`, for as long as the other waits last.
    member: str = ""  # What to call one of the selection, where its kind and labels say too little.
    allow_stale_status: bool = False
    ignored_events: list[str] = []  # The `subject_key` of events about earlier objects of the same name.
    pull_allowance: pulls.Allowance | None = None  # Image pulls that postpone the deadline.

    @property
    def portable(self) -> bool:
        return all(isinstance(each, str) or import_path(each) for each in (*self.until, *self.fail_on))


def subject_key(event: Object) -> str:
    """Return the UID of the object that an event is about or, if it gives none, the event's own."""
    subject = event["involvedObject"]
    return str(subject["uid"]) if subject.get("uid") not in (None, "", subject.get("name")) else objects.uid(event)


class EndReason(StrEnum):
    MET = "met"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    UNKNOWN = "unknown"  # The deadline came, but we were cut off or history was lost.
    BROKEN = "broken"  # The wait itself is wrong, or not permitted.


class Observation(BaseModel):
    """One line of a timeline."""

    time: float
    subject: str
    text: str
    version: int = 0  # The resourceVersion of the write that it tells of, if that is known.


class Outcome(BaseModel):
    ending: EndReason
    summary: str
    expected: str
    last_seen: str
    objects: list[Object]
    timeline: list[Observation]
    notes: list[str] = []  # What a wait that did not fail cannot vouch for.

    def error(self) -> NightrigError:
        kind = {EndReason.UNKNOWN: Inconclusive, EndReason.BROKEN: SetupError}.get(self.ending, CheckFailed)
        return kind(self.summary, expected=self.expected, last_seen=self.last_seen)
