"""How much evidence is kept, and which. Pure functions. Sizes are bytes of JSON, in which a character may take 12."""

import collections
import itertools
import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from nightrig.kube import objects
from nightrig.kube.api.cluster import after_a_cut
from nightrig.kube.evidence.model import Controller, Event, Evidence, Log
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


def shorten_middle(text: str, limit: int) -> str:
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


_Rank = tuple[bool, float]

_MAX_OMISSIONS = 20
_OVER_BUDGET = "The run had more evidence than a record holds. That of its first failures was kept."


class Collector:
    """The latest sight of each thing. What does not fit goes as snapshots come, in whatever order they do."""

    def __init__(self) -> None:
        budget = RUN
        self._objects = _Shelf[Object](objects.uid, lambda all_: first_within(all_, budget.objects))
        self._events = _Shelf[Event](
            lambda each: (each.subject_uid, each.reason, each.message),
            lambda all_: first_within(all_, budget.events),
        )
        self._logs = _Shelf[Log](lambda each: (each.pod, each.container), lambda all_: ends_within(all_, budget.logs))
        self._controllers = _Shelf[Controller](
            lambda each: (each.name, each.place), lambda all_: controllers_within(all_, budget.controller_logs)
        )
        self._omissions: dict[str, None] = {}

    def add(self, snapshots: Iterable[Evidence], taken: float, *, of_trouble: bool) -> None:
        """Evidence of trouble is the last to go, and the earlier the trouble the later."""
        rank = (not of_trouble, taken)
        for snapshot in snapshots:
            self._objects.add(snapshot.objects, taken, rank)
            self._events.add(most_telling_first(snapshot.events), taken, rank)
            self._logs.add(snapshot.logs, taken, rank)
            self._controllers.add(snapshot.controllers, taken, rank)
            self._omissions |= dict.fromkeys(snapshot.omissions)

    def evidence(self) -> Evidence:
        has_lost = self._objects.has_lost or self._events.has_lost or self._logs.has_lost
        return Evidence(
            objects=self._objects.things(),
            events=sorted(self._events.things(), key=lambda event: event.time),
            logs=self._logs.things(),
            controllers=self._controllers.things(),
            omissions=[*[_OVER_BUDGET] * has_lost, *self._omissions][:_MAX_OMISSIONS],
        )


class _Shelf(Generic[_T]):
    """Things of one type, in order of rank. `fit` returns the first of them, perhaps shortened."""

    def __init__(self, key: Callable[[_T], Hashable], fit: Callable[[list[_T]], list[_T]]) -> None:
        self._key, self._fit = key, fit
        self._held: dict[Hashable, tuple[_Rank, float, _T]] = {}
        self.has_lost = False

    def add(self, things: Sequence[_T], taken: float, rank: _Rank) -> None:
        if not things:
            return
        for thing in things:
            best, seen, known = self._held.get(self._key(thing), (rank, taken, thing))
            self._held[self._key(thing)] = (min(best, rank), max(seen, taken), thing if taken >= seen else known)
        ranked = sorted(self._held.values(), key=lambda each: each[0])
        fitted = self._fit([each[2] for each in ranked])
        self.has_lost |= len(fitted) < len(ranked)
        self._held = {self._key(thing): (*each[:2], thing) for each, thing in zip(ranked, fitted, strict=False)}

    def things(self) -> list[_T]:
        return [each[2] for each in self._held.values()]
