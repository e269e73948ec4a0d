"""Seeded noisy histories, judged night by night as the overview would."""

import math
import random

from nightrig.reports import slowdown, trends


def night(noise, sigma, *, factor=1, spikes=0, seconds=None):
    """Log-normal noise, and a share of nights that take three times as long. With `seconds`, in whole seconds."""
    value = (seconds or 60) * factor * noise.lognormvariate(0, sigma) * (3 if noise.random() < spikes else 1)
    return math.floor(value + noise.random()) if seconds else value


def is_flagged(values):
    return slowdown.judge(values[-trends.NIGHTS :], "higher", "s").since is not None


def caught_share(sigma, histories, **shape):
    """The share of doublings, after 7 to 60 steady nights, that are flagged on their second night."""
    noise, caught = random.Random(1), 0
    for _ in range(histories):
        before = [night(noise, sigma, **shape) for _ in range(noise.randint(7, 60))]
        caught += is_flagged(before + [night(noise, sigma, factor=2, **shape) for _ in range(2)])
    return caught / histories


def false_alarm_share(sigma, histories, nights=100, **shape):
    """The share of nights on which a steady history is flagged."""
    noise, flagged = random.Random(2), 0
    for _ in range(histories):
        values = [night(noise, sigma, **shape) for _ in range(nights)]
        flagged += sum(is_flagged(values[: end + 1]) for end in range(nights))
    return flagged / (histories * nights)
