"""Do a sweep's runs on all cores, and store each under a key made of everything that decides its result."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, NamedTuple, TypeVar

from nightrig import storage
from nightrig.simulator import files

_FORMAT = 1
_Case = TypeVar("_Case")
_Outcome = TypeVar("_Outcome")


class FinishedRun(NamedTuple, Generic[_Case, _Outcome]):
    case: _Case
    outcome: _Outcome
    computed: bool  # False if it came from storage.


def in_parallel(run: Callable[[_Case], _Outcome], cases: Iterable[_Case], jobs: int | None) -> Iterator[_Outcome]:
    """Yield the results in the order of the cases. `jobs` run at a time, or one for each core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Threads suffice, since the engine releases the GIL, and they cannot outlive a killed sweep.
    pool = ThreadPoolExecutor(jobs or cores)
    try:
        yield from pool.map(run, cases)
    finally:
        pool.shutdown(cancel_futures=True)


def load_or_compute(
    version: str,
    inputs: Sequence[object],
    compute: Callable[[], dict[str, Any]],
    parse: Callable[[dict[str, Any]], _Outcome],
) -> tuple[_Outcome, bool]:
    """Return a run's outcome, and whether it had to be computed because it was not stored or its file is damaged.

    `inputs` and the result of `compute` are plain JSON, and `parse` makes the outcome of the latter.
    """
    key = hashlib.sha256(json.dumps([version, *inputs], sort_keys=True).encode()).hexdigest()[:32]
    folder = storage.url("simulator", "runs", version)
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        stored = json.loads(storage.read(f"{folder}/{key}.json"))
        if stored.pop("format") == _FORMAT:
            return parse(stored), False
    fields = compute()
    files.write(folder, {f"{key}.json": json.dumps({"format": _FORMAT, **fields}).encode()})
    return parse(fields), True
