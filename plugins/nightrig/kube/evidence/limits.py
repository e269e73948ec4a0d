"""Keep evidence within fixed sizes. Sizes are bytes of JSON, in which one character may take 12."""

import collections
import itertools
import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from nightrig.kube import objects
from nightrig.kube.api.cluster import drop_cut_word
from nightrig.kube.evidence.model import Controller, Event, Evidence, Log
from nightrig.kube.objects import Object

_T = TypeVar("_T")

_KIB = 1024
_OBJECT_BYTES = 64 * _KIB
_EVENTS_OF_A_KIND = 10
_LEAST_LOG_BYTES = 4 * _KIB

_Rank = tuple[bool, float]
_MAX_OMISSIONS = 20
_OVER_BUDGET = "The run had more evidence than a record holds. That of its first failures was kept."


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
    """Return the value's size, with the comma that follows it in a list."""
    return len(json.dumps(value.model_dump() if isinstance(value, BaseModel) else value)) + 2


def shorten_middle(text: str, limit: int) -> str:
    """Cut out the middle of a long text. A message begins with what is wrong, and a log ends with it."""
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"


def take_within(values: Iterable[_T], budget: int) -> list[_T]:
    """Return the first values that fit in the budget."""
    kept = []
    for value in values:
        if (budget := budget - size(value)) < 0:
            break
        kept.append(value)
    return kept


def shrink_object(obj: Object) -> Object:
    """Return the object within its limit. First cut long text, then long lists and maps, then all but its identity."""
    for text, members in ((4000, None), (300, 50)):
        if size(short := _shortened(obj, text, members)) <= _OBJECT_BYTES:
            return dict(short)
    return objects.identity(obj)


def rank_events(events: Iterable[Event]) -> list[Event]:
    """Sort warnings first, then the latest. A flood for one object and reason comes last, so that it hides no other."""
    alike: collections.Counter[tuple[str, str]] = collections.Counter()
    ranked = []
    for event in sorted(events, key=lambda each: -each.time):
        alike[event.subject, event.reason] += 1
        ranked.append((alike[event.subject, event.reason] > _EVENTS_OF_A_KIND, event.type != "Warning", event))
    return [each[-1] for each in sorted(ranked, key=lambda each: each[:2])]


def fit_logs(logs: Sequence[Log], budget: int) -> list[Log]:
    """Cut the start off the longest logs. The last logs are dropped only if little would be left of each."""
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


def fit_controllers(controllers: Sequence[Controller], budget: int) -> list[Controller]:
    ends = iter(fit_logs([log for each in controllers for log in each.logs], budget - 16 * _KIB))
    return [each.model_copy(update={"logs": list(itertools.islice(ends, len(each.logs)))}) for each in controllers]


def _end_of(log: Log, budget: int) -> Log:
    while log.text and (found := size(log)) > budget:
        kept = len(log.text) * budget // found - 8
        log = log.model_copy(update={"text": drop_cut_word(log.text[-kept:]) if kept > 0 else ""})
    return log


def _shortened(value: Any, text: int, members: int | None) -> Any:
    if isinstance(value, str):
        return objects.shortened(value, text)
    if isinstance(value, list):
        return [_shortened(each, text, members) for each in value[:members]]
    if isinstance(value, dict):
        return {key: _shortened(each, text, members) for key, each in itertools.islice(value.items(), members)}
    return value


class Collector:
    """Merges a run's snapshots, in any order and in bounded memory. It keeps the latest state of each item."""

    def __init__(self) -> None:
        budget = RUN
        self._objects = _RankedSet[Object](objects.uid, lambda items: take_within(items, budget.objects))
        self._events = _RankedSet[Event](
            lambda each: (each.subject_uid, each.reason, each.message),
            lambda items: take_within(items, budget.events),
        )
        self._logs = _RankedSet[Log](
            lambda each: (each.pod, each.container), lambda items: fit_logs(items, budget.logs)
        )
        self._controllers = _RankedSet[Controller](
            lambda each: (each.name, each.place), lambda items: fit_controllers(items, budget.controller_logs)
        )
        self._omissions: dict[str, None] = {}

    def add(self, snapshots: Iterable[Evidence], taken: float, *, of_trouble: bool) -> None:
        """Add snapshots. Those of failures are dropped last, and the earliest failure last of all."""
        rank = (not of_trouble, taken)
        for snapshot in snapshots:
            self._objects.add(snapshot.objects, taken, rank)
            self._events.add(rank_events(snapshot.events), taken, rank)
            self._logs.add(snapshot.logs, taken, rank)
            self._controllers.add(snapshot.controllers, taken, rank)
            self._omissions |= dict.fromkeys(snapshot.omissions)

    def evidence(self) -> Evidence:
        has_dropped = self._objects.has_dropped or self._events.has_dropped or self._logs.has_dropped
        return Evidence(
            objects=self._objects.items(),
            events=sorted(self._events.items(), key=lambda event: event.time),
            logs=self._logs.items(),
            controllers=self._controllers.items(),
            omissions=[*([_OVER_BUDGET] if has_dropped else []), *self._omissions][:_MAX_OMISSIONS],
        )


class _RankedSet(Generic[_T]):
    """Items of one type, in order of rank. `fit` returns those to keep, perhaps shortened."""

    def __init__(self, key: Callable[[_T], Hashable], fit: Callable[[list[_T]], list[_T]]) -> None:
        self._key, self._fit = key, fit
        self._entries: dict[Hashable, tuple[_Rank, float, _T]] = {}
        self.has_dropped = False

    def add(self, items: Sequence[_T], taken: float, rank: _Rank) -> None:
        if not items:
            return
        for item in items:
            best, seen, known = self._entries.get(self._key(item), (rank, taken, item))
            self._entries[self._key(item)] = (min(best, rank), max(seen, taken), item if taken >= seen else known)
        ranked = sorted(self._entries.values(), key=lambda each: each[0])
        fitted = self._fit([each[2] for each in ranked])
        self.has_dropped |= len(fitted) < len(ranked)
        self._entries = {self._key(item): (*each[:2], item) for each, item in zip(ranked, fitted, strict=False)}

    def items(self) -> list[_T]:
        return [each[2] for each in self._entries.values()]
