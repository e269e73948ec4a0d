"""Find the fewest nodes that meet the target, for each combination of the other variants."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel

from nightrig.simulator.sweep.replays.definition import Combination, ReplayCase, ReplaySweep
from nightrig.simulator.sweep.seeds import RECORDED


class Outcome(BaseModel, frozen=True):
    """What a sweep keeps of one replay. Waits are in seconds, of the jobs that ran, and None if none did."""

    nodes: int
    gpus: int
    jobs: int
    never_fit: dict[str, int]  # By reason.
    wait: dict[str, float | None]
    wait_by_cause: dict[str, float]
    p95_by_queue: dict[str, float | None]
    gpu_use: float
    preemptions: int
    lost_gpu_hours: float
    # Only where the largest cluster misses the target under a quota.
    with_ample_nodes: "Outcome | None" = None

    @property
    def p95(self) -> float:
        value = self.wait["p95"]
        return math.inf if value is None else value

    @property
    def never_run(self) -> int:
        return sum(self.never_fit.values())

    @property
    def waits_for_nodes(self) -> bool:
        return any(seconds for cause, seconds in self.wait_by_cause.items() if cause != "quota")

    def meets(self, target: float) -> bool:
        """Whether every job ran, and the 95th percentile of waiting is at most the target."""
        return not self.never_fit and self.p95 <= target


Results = Mapping[ReplayCase, Outcome]


@dataclass(frozen=True)
class Answer:
    """The replays of one combination. Each list has an outcome for each size of the cluster, smallest first."""

    combination: Combination
    target: float
    recorded: Sequence[Outcome]
    reshuffled: Sequence[Sequence[Outcome]] = ()  # For each seed.

    @property
    def fewest(self) -> Outcome | None:
        return self.fewest_of(self.recorded)

    @property
    def shown(self) -> Outcome:
        """The answer or, if there is none, the largest cluster."""
        return self.fewest or self.recorded[-1]

    def fewest_of(self, outcomes: Sequence[Outcome]) -> Outcome | None:
        return next((outcome for outcome in outcomes if outcome.meets(self.target)), None)


class Standing(NamedTuple):
    """A policy's totals over its combinations. Lower is better."""

    unanswered: int
    nodes: int
    p95: float


def find(sweep: ReplaySweep, results: Results) -> list[Answer]:
    """Return the answers, in the order of the file."""
    grouped: dict[Combination, dict[int, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for case in sorted(results):
        grouped[case.combination][case.seed].append(results[case])
    policies = list(dict.fromkeys([*sweep.listed, *sweep.policies]))
    return [
        Answer(combination, sweep.target, by_seed.pop(RECORDED), list(by_seed.values()))
        for combination in sweep.combinations(policies)
        if (by_seed := grouped.get(combination))
    ]


def rank_policies(answers: Sequence[Answer]) -> dict[str, Standing]:
    """Return the policies, best first."""
    standings = {}
    for policy in dict.fromkeys(answer.combination.policy for answer in answers):
        own = [answer for answer in answers if answer.combination.policy == policy]
        standings[policy] = Standing(
            unanswered=sum(answer.fewest is None for answer in own),
            nodes=sum(answer.shown.nodes for answer in own),
            p95=sum(answer.shown.wait["p95"] or 0 for answer in own),
        )
    return dict(sorted(standings.items(), key=lambda item: item[1]))
