"""A trial: the tool creates a ConfigMap, and then waits for its `data.state` to be `lit`."""

import math
import random
from dataclasses import dataclass
from enum import Enum

from waiting.processes import Cost

LENGTHS = (0.01, 0.2, 2.0)
_SETTLING_SECONDS = 0.3  # For the tool to take in the first reply of its wait.


class Moment(Enum):
    DURING = "during the wait"
    AT_THE_WRITE = "beginning at the write, with the wait as the tool's next step"
    BETWEEN = "between the write and the wait"


@dataclass
class Trial:
    """The state holds for `length` seconds. Later it returns for good, so that a wait which missed it ends too."""

    name: str
    moment: Moment
    length: float  # 0 for only the lasting state.
    after: float = 0  # Seconds from the wait's first poll or its watch, for a state during the wait.
    is_metered: bool = False

    lasted: float = 0
    lit_for_good: float = math.inf
    ended: float = math.inf
    requests: int = 0
    cost: Cost | None = None

    @property
    def was_seen(self) -> bool:
        return self.ended < self.lit_for_good

    @property
    def delay(self) -> float:
        return self.ended - self.lit_for_good


def mixed(count: int, period: float) -> list[Trial]:
    """`count` of each kind, shuffled. A kind's states are spread evenly over the `period` at which the tool polls."""
    chance = random.Random(1)
    kinds = [(moment, length) for moment in Moment for length in LENGTHS] + [(Moment.DURING, 0)]
    drawn = [(*kind, (step + chance.random()) / count * period) for kind in kinds for step in range(count)]
    chance.shuffle(drawn)
    return [
        Trial(f"trial-{number:04}", moment, length, _SETTLING_SECONDS + phase)
        for number, (moment, length, phase) in enumerate(drawn)
    ]
