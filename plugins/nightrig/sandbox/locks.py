"""File locks between processes. The kernel releases them when their holder dies, so none goes stale."""

import asyncio
import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO

from nightrig.sandbox import progress

_SILENT_TURNS = 40
_held_here: list[Path] = []


def open_lock(path: Path) -> IO[bytes]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("ab")


def try_lock(file: IO[bytes], *, shared: bool = False) -> bool:
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@asynccontextmanager
async def locked(path: Path, *, shared: bool = False) -> AsyncIterator[IO[bytes]]:
    with open_lock(path) as file:
        await _wait_for(file, path, shared=shared)
        _held_here.append(path)
        try:
            yield file
        finally:
            _held_here.remove(path)


async def _wait_for(file: IO[bytes], path: Path, *, shared: bool) -> None:
    """It polls, because a blocking flock could not be cancelled. Another process's progress does not show here."""
    turns = 0
    while not try_lock(file, shared=shared):
        if path not in _held_here and (turns := turns + 1) == _SILENT_TURNS:
            progress.say(f"waiting for another nightrig process, which holds {path}")
        await asyncio.sleep(0.05)
