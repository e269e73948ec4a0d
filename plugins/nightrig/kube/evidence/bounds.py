"""How much evidence is kept, and which. Pure functions. Sizes are bytes of JSON, in which a character may take 12."""

import collections
import itertools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from nightrig.kube import objects
from nightrig.kube.api.cluster import after_a_cut
from nightrig.kube.evidence.model import Controller, Event, Log
from nightrig.kube.objects import Object

_T = TypeVar("_T")

_KIB = 1024
_OBJECT_BYTES = 64 * _KIB
_EVENTS_OF_A_KIND = 10
_LEAST_LOG_BYTES = 4 * _KIB


@dataclass(frozen=True)
class Budget:
    objects: int
    events: int
    logs: int
    controller_logs: int


SNAPSHOT = Budget(objects=1024 * _KIB, events=512 * _KIB, logs=768 * _KIB, controller_logs=768 * _KIB)  # 3 MiB
RUN = Budget(objects=3072 * _KIB, events=1024 * _KIB, logs=2048 * _KIB, controller_logs=2048 * _KIB)  # 8 MiB
OBJECTS_THAT_FIT = SNAPSHOT.objects // _OBJECT_BYTES  # However large they are.


def size(value: Any) -> int:
    """With the comma that follows it in a list."""
    return len(json.dumps(value.model_dump() if isinstance(value, BaseModel) else value)) + 2


def elided(text: str, limit: int) -> str:
    """Without its middle: a message begins with what is wrong, and a log ends with it."""
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"


def first_within(values: Iterable[_T], budget: int) -> list[_T]:
    kept = []
    for value in values:
        if (budget := budget - size(value)) < 0:
            break
        kept.append(value)
    return kept


def abridged(obj: Object) -> Object:
    """Without long text; if that is not enough, without long lists and maps; or else no more than its identity."""
    for text, members in ((4000, None), (300, 50)):
        if size(short := _shortened(obj, text, members)) <= _OBJECT_BYTES:
            return dict(short)
    identity = {key: obj["metadata"][key] for key in ("name", "namespace", "uid") if key in obj["metadata"]}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": identity}


def most_telling_first(events: Iterable[Event]) -> list[Event]:
    """Warnings, then the latest. A flood with one object and reason comes last, so that it drowns no other."""
    alike: collections.Counter[tuple[str, str]] = collections.Counter()
    ranked = []
    for event in sorted(events, key=lambda each: -each.time):
        alike[event.subject, event.reason] += 1
        ranked.append((alike[event.subject, event.reason] > _EVENTS_OF_A_KIND, event.type != "Warning", event))
    return [each[-1] for each in sorted(ranked, key=lambda each: each[:2])]


def ends_within(logs: Sequence[Log], budget: int) -> list[Log]:
    """The longest logs lose their beginnings. Only when little would be left of each do the last logs go."""
    sizes = [size(each) for each in logs]
    least = itertools.accumulate(min(each, _LEAST_LOG_BYTES) for each in sizes)
    sizes = sizes[: sum(total <= budget for total in least)]
    share = budget
    for done, each in enumerate(sorted(sizes)):
        if each > (fair := budget // (len(sizes) - done)):
            share = fair
            break
        budget -= each
    return [log if each <= share else _end_of(log, share) for log, each in zip(logs, sizes, strict=False)]


def controllers_within(controllers: Sequence[Controller], budget: int) -> list[Controller]:
    ends = iter(ends_within([log for each in controllers for log in each.logs], budget - 16 * _KIB))
    return [each.model_copy(update={"logs": list(itertools.islice(ends, len(each.logs)))}) for each in controllers]


def _end_of(log: Log, budget: int) -> Log:
    while log.text and (found := size(log)) > budget:
        kept = len(log.text) * budget // found - 8
        log = log.model_copy(update={"text": after_a_cut(log.text[-kept:]) if kept > 0 else ""})
    return log


def _shortened(value: Any, text: int, members: int | None) -> Any:
    if isinstance(value, str):
        return objects.shortened(value, text)
    if isinstance(value, list):
        return [_shortened(each, text, members) for each in value[:members]]
    if isinstance(value, dict):
        return {key: _shortened(each, text, members) for key, each in itertools.islice(value.items(), members)}
    return value
