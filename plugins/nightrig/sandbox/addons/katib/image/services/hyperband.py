"""`hyperband`: brackets of successive halving, over points that Optuna draws at random.

A bracket starts many trials with little of the resource. When all of a rung have ended, the best of them run again in
the next rung, with `eta` times as much. A Trial's name says where it belongs, since Katib does not send its
labels back.
"""

import itertools
import math
import re
import secrets
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import grpc
import optuna

from . import protocol
from .protocol import Point, katib
from .ranges import Space

_SETTINGS: protocol.Readers = {
    "resource_name": str,
    "r_l": protocol.at_least(1, float),
    "eta": protocol.at_least(2, float),
    "random_state": protocol.at_least(0),
}
_PLACE = re.compile(r"-b(\d+)r(\d+)-\w+$")  # The bracket and the rung, at the end of a Trial's name.


class Rung(NamedTuple):
    size: int
    resource: str


class Schedule:
    """The rungs of each bracket. After the last bracket it starts again with the first."""

    def __init__(self, spec: Any) -> None:
        self.settings = protocol.read_settings(spec.algorithm, _SETTINGS)
        if not self.settings.keys() >= {"r_l", "resource_name"}:
            raise ValueError("hyperband needs the settings r_l and resource_name")
        types = {each.name: each.parameter_type for each in spec.parameter_specs.parameters}
        self.resource_name = self.settings["resource_name"]
        if self.resource_name not in types:
            raise ValueError(f"resource_name {self.resource_name!r} is not one of the parameters: {', '.join(types)}")
        self._is_whole = types[self.resource_name] != katib.DOUBLE
        self._most, self._eta = self.settings["r_l"], self.settings.get("eta", 3)
        self._max_halvings = int(math.log(self._most, self._eta) + 1e-9)

    def rungs(self, bracket: int) -> list[Rung]:
        halvings = self._max_halvings - bracket % (self._max_halvings + 1)
        size = math.ceil((self._max_halvings + 1) * self._eta**halvings / (halvings + 1))
        return [
            Rung(int(size / self._eta**index), self._text(self._most / self._eta ** (halvings - index)))
            for index in range(halvings + 1)
        ]

    def _text(self, resource: float) -> str:
        return str(int(resource)) if self._is_whole else f"{resource:.15g}"


def validate(spec: Any) -> None:
    Space(spec)
    if spec.parallel_trial_count < (needed := Schedule(spec).rungs(0)[0].size):
        raise ValueError(f"parallelTrialCount must be at least {needed}, the size of the first rung")


def suggest(request: Any) -> list[Any]:
    schedule, space = Schedule(request.experiment.spec), Space(request.experiment.spec)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(protocol.seed_for(request, schedule.settings)))
    suggestions = []
    for bracket, rung, promoted in itertools.islice(_next_trials(request, schedule), request.current_request_number):
        point = promoted or space.point_of(study.ask(space.distributions).params)
        point[schedule.resource_name] = schedule.rungs(bracket)[rung].resource
        name = f"{request.experiment.name}-b{bracket}r{rung}-{secrets.token_hex(4)}"
        suggestions.append(protocol.suggestion(point, name))
    return suggestions


def _next_trials(request: Any, schedule: Schedule) -> Iterator[tuple[int, int, Point | None]]:
    """Yield the bracket and the rung of each trial that can start, and its point if it is promoted."""
    placed: dict[tuple[int, int], list[Any]] = defaultdict(list)
    for trial in request.trials:
        if place := _PLACE.search(trial.name):
            placed[int(place[1]), int(place[2])].append(trial)
    started = max((bracket + 1 for bracket, _ in placed), default=0)
    is_promotion_pending = False
    for bracket in range(started):
        candidates: list[Any] = [None] * (rungs := schedule.rungs(bracket))[0].size
        for index, rung in enumerate(rungs):
            trials = placed[bracket, index]
            due = candidates[len(trials) : rung.size]
            yield from ((bracket, index, each) for each in due)
            if any(map(protocol.is_running, trials)):
                is_promotion_pending |= index + 1 < len(rungs)
                break
            if due:
                break
            candidates = _best_first(trials, request.experiment.spec.objective)
    # A new bracket could use up maxTrialCount before the promotions. Katib asks again after an error.
    if is_promotion_pending:
        raise protocol.Refusal(grpc.StatusCode.FAILED_PRECONDITION, "hyperband is waiting for a rung's last trials")
    for bracket in itertools.count(started):  # Katib accepts no fewer trials than it has asked for.
        yield from [(bracket, 0, None)] * schedule.rungs(bracket)[0].size


def _best_first(trials: list[Any], objective: Any) -> list[Point]:
    results = [(loss, each.name, each) for each in trials if (loss := protocol.loss_of(each, objective)) is not None]
    return [protocol.point_of(trial) for _, _, trial in sorted(results, key=lambda result: result[:2])]
