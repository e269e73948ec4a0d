"""One run's evidence, from any number of snapshots, in bounded memory."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from nightrig.kube import objects
from nightrig.kube.evidence import bounds
from nightrig.kube.evidence.model import Controller, Event, Evidence, Log
from nightrig.kube.objects import Object

_T = TypeVar("_T")
_Rank = tuple[bool, float]

_MAX_OMISSIONS = 20
_OVER_BUDGET = "The run had more evidence than a record holds. That of its first failures was kept."


class Collection:
    """The latest sight of each thing. What does not fit goes as snapshots come, in whatever order they do."""

    def __init__(self) -> None:
        budget = bounds.RUN
        self._objects = _Shelf[Object](objects.uid, lambda all_: bounds.first_within(all_, budget.objects))
        self._events = _Shelf[Event](
            lambda each: (each.subject_uid, each.reason, each.message),
            lambda all_: bounds.first_within(all_, budget.events),
        )
        self._logs = _Shelf[Log](
            lambda each: (each.pod, each.container), lambda all_: bounds.ends_within(all_, budget.logs)
        )
        self._controllers = _Shelf[Controller](
            lambda each: (each.name, each.place), lambda all_: bounds.controllers_within(all_, budget.controller_logs)
        )
        self._omissions: dict[str, None] = {}

    def add(self, snapshots: Iterable[Evidence], taken: float, *, of_trouble: bool) -> None:
        """Evidence of trouble is the last to go, and the earlier the trouble the later."""
        rank = (not of_trouble, taken)
        for snapshot in snapshots:
            self._objects.add(snapshot.objects, taken, rank)
            self._events.add(bounds.most_telling_first(snapshot.events), taken, rank)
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
