"""How workers share out the work, with nothing but files that can be created only once.

A claim names a worker's index, not its pod. The Job replaces a lost pod under the same index, and the new pod takes
the claim up again, so no claim ever has to expire.
"""

import contextlib
import random
from collections.abc import Callable, Iterator

from .folder import Folder

_MISSES_BEFORE_LISTING_AGAIN = 16


def first_share(count: int, worker: int, workers: int) -> list[int]:
    """Return a worker's first share of the units, shuffled because a grid keeps its costly candidates together."""
    order = list(range(count))
    random.Random(0).shuffle(order)
    return order[worker::workers]


def iter_units(
    claims: Folder, count: int, worker: int, workers: int, is_finished: Callable[[int], bool], first: int = 0
) -> Iterator[int]:
    """Claim and yield this worker's units: one that was interrupted, its first share, then what others have left.

    The units are numbered from `first`.
    """
    unfinished, claimed = {unit for unit in range(first, first + count) if not is_finished(unit)}, claims.numbers()
    yield from (unit for unit in sorted(unfinished & claimed) if int(claims.read(unit)) == worker)
    share = (first + each for each in first_share(count, worker, workers))
    yield from (unit for unit in share if unit in unfinished and unit not in claimed and claim(claims, unit, worker))
    while free := sorted(unfinished - claims.numbers()):
        random.Random(worker).shuffle(free)  # Idle workers would otherwise all try the same unit.
        misses = 0
        for unit in free:
            if claim(claims, unit, worker):
                yield unit
            elif (misses := misses + 1) == _MISSES_BEFORE_LISTING_AGAIN:
                break


def claim(claims: Folder, name: object, worker: int) -> bool:
    """Try to claim the work of that name. Return whether this worker holds it, from now or from before."""
    try:
        claims.write(name, str(worker).encode(), replace=False)
    except Exception:  # Object stores each have their own error for "it exists", so the file itself must tell.
        with contextlib.suppress(FileNotFoundError):
            return int(claims.read(name)) == worker
        raise
    return True
