"""What a tool's processes cost while they wait."""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    megabytes: float  # PSS, so that what forked processes share counts once.
    core_share: float


class Meter:
    """From now on, of these processes and their descendants."""

    def __init__(self, roots: Sequence[psutil.Process]) -> None:
        self._roots = roots
        self._began, self._used = time.monotonic(), self._cpu_seconds()

    def read(self) -> Cost:
        share = (self._cpu_seconds() - self._used) / (time.monotonic() - self._began)
        return Cost(sum(each.memory_full_info().pss for each in family(self._roots)) / 1e6, share)

    def _cpu_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:4]) for each in family(self._roots))


def family(roots: Sequence[psutil.Process]) -> list[psutil.Process]:
    return [each for root in roots for each in (*root.children(recursive=True), root)]


def started_in(folder: Path) -> list[psutil.Process]:
    """Our own children that work there."""
    found = []
    for each in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):  # Another tool's, which has just ended.
            found += [each] * (Path(each.cwd()) == folder.resolve())
    return found
