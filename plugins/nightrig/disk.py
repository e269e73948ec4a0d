"""File locks and atomic writes on the local disk.

The kernel releases a lock when its holder dies, so none goes stale. A file or folder is written as a hidden draft
and gets its name only once it is complete.
"""

import asyncio
import contextlib
import fcntl
import functools
import os
import shutil
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from pathlib import Path
from typing import IO

# A draft has nothing of its file's name, so no reader's pattern matches one that a killed writer has left.
_DRAFT_PREFIX = ".writing-"
_ABANDONED_SECONDS = 3600  # A draft that is untouched for this long will never be finished.
_POLL_SECONDS = 0.05
_SILENT_POLLS = 40


def open_lock(path: Path) -> IO[bytes]:
    """Open a lock file without locking it. Closing the file releases the lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("ab", buffering=0)


def try_lock(file: IO[bytes], *, shared: bool = False) -> bool:
    """Take the lock if that needs no wait, and return whether it was taken."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_locked(path: Path) -> bool:
    """Return whether anyone holds the exclusive lock."""
    try:
        with path.open("rb") as file:
            return not try_lock(file, shared=True)
    except (FileNotFoundError, NotADirectoryError):
        return False


@contextlib.contextmanager
def lock(path: Path, *, on_wait: Callable[[], object] = lambda: None) -> Iterator[IO[bytes]]:
    """Hold the exclusive lock. `on_wait` is called first if someone else has it."""
    with open_lock(path) as file:
        if not try_lock(file):
            on_wait()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file


@contextlib.asynccontextmanager
async def lock_async(path: Path, *, shared: bool, on_wait: Callable[[], object]) -> AsyncIterator[IO[bytes]]:
    """Hold the lock. `on_wait` is called once if another process keeps it for two seconds.

    It polls, because a blocking flock cannot be cancelled. The file holds the id of the last process to lock it.
    """
    own_pid, polls = str(os.getpid()).encode(), 0
    with open_lock(path) as file, path.open("rb") as reader:
        while not try_lock(file, shared=shared):
            if os.pread(reader.fileno(), 32, 0) != own_pid:
                polls += 1
                if polls == _SILENT_POLLS:
                    on_wait()
            await asyncio.sleep(_POLL_SECONDS)
        with contextlib.suppress(OSError):  # A full disk must not prevent the cleanup that frees it.
            file.truncate(0)
            file.write(own_pid)
        yield file


def write(path: Path, content: bytes) -> None:
    """Replace a file atomically."""
    write_all({path: content})


def write_all(contents: Mapping[Path, bytes]) -> None:
    """Replace files, in this order, once all are on the disk. A full disk leaves every file as it was.

    Writers of the same files take turns, so that the files are not left a mix of theirs.
    """
    with contextlib.ExitStack() as stack:
        drafts = {path: stack.enter_context(_draft_in(path.parent)) for path in contents}
        for path, draft in drafts.items():
            _write_and_sync(draft, contents[path])
        with contextlib.suppress(OSError):  # Some network filesystems cannot lock a folder.
            folder = os.open(next(iter(contents)).parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
        for path, draft in drafts.items():
            draft.replace(path)


def write_if_absent(path: Path, content: bytes) -> None:
    """Create a file atomically, unless it exists. Of several writers the first wins."""
    if path.exists():
        return
    with _draft_in(path.parent) as draft, contextlib.suppress(FileExistsError):
        _write_and_sync(draft, content)
        os.link(draft, path)


@contextlib.contextmanager
def drafting(path: Path, *, folder: Path | None = None) -> Iterator[Path]:
    """Yield an unused path in `folder`, or beside `path`. On success, what the block created there becomes `path`."""
    with _draft_in(folder or path.parent) as draft:
        yield draft
        draft.replace(path)


@contextlib.contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_drafts(folder, int(time.time() / _ABANDONED_SECONDS))
    # A new name each time: the child processes of a writer that was killed may still be writing.
    draft = folder / f"{_DRAFT_PREFIX}{uuid.uuid4().hex}"
    try:
        yield draft
    finally:
        with contextlib.suppress(OSError):
            _remove(draft)


def _write_and_sync(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@functools.lru_cache(maxsize=256)
def _remove_abandoned_drafts(folder: Path, _period: int) -> None:
    """Runs once in a period, since a sweep writes thousands of files into one folder."""
    for draft in folder.glob(f"{_DRAFT_PREFIX}*"):
        with contextlib.suppress(OSError):  # Another writer may be removing it too.
            if time.time() - draft.lstat().st_mtime > _ABANDONED_SECONDS:
                _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
