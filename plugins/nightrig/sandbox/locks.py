"""File locks between processes. The kernel releases them when their holder dies, so none goes stale."""

import asyncio
import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO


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
        # A blocking flock could not be cancelled.
        while not try_lock(file, shared=shared):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        yield file
