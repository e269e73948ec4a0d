"""Records and results, under the fsspec URL in `NIGHTRIG_STORAGE`."""

import contextlib
import fcntl
import functools
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from nightrig.settings import Settings

_ABANDONED_SECONDS = 3600  # What a writer has left untouched for this long, it will never finish.
_DRAFT = ".writing-"


def url(*parts: str) -> str:
    """The address of a stored file or folder."""
    return "/".join([Settings().storage.rstrip("/"), *parts])


def shown() -> str:
    """The storage's address for people, without a password that it may hold."""
    return re.sub(r"(?<=://)[^/]*@", "", url()).removeprefix("file://")


def is_local() -> bool:
    return "://" not in shown()


def read(address: str) -> bytes:
    filesystem, path = fsspec.url_to_fs(address)
    return bytes(filesystem.cat_file(path))


def write(address: str, content: bytes) -> None:
    """Store `content` whole or not at all."""
    write_all({address: content})


def write_all(contents: Mapping[str, bytes]) -> None:
    """By address, in this order. Local files are replaced together; see `write_files`."""
    local = {}
    for address, content in contents.items():
        filesystem, path = fsspec.url_to_fs(address)
        if isinstance(filesystem, LocalFileSystem):
            local[Path(path)] = content
        else:  # An object store shows an upload only once it is complete.
            filesystem.pipe_file(path, content)
    if local:
        write_files(local)


def write_file(path: Path, content: bytes) -> None:
    """Replace a local file whole or not at all."""
    write_files({path: content})


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Replace local files, in this order, once all are on the disk: a full one leaves every file as it was.

    Writers of the same files take turns, so that the files are not left a mix of theirs.
    """
    # A draft has nothing of its file's name, so no reader's pattern matches one that a kill has left.
    drafts = {path: path.with_name(_DRAFT + uuid.uuid4().hex) for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            _clear_drafts(path.parent, int(time.time() / _ABANDONED_SECONDS))
            with draft.open("xb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        with _turn_in(next(iter(contents)).parent):
            for path, draft in drafts.items():
                draft.replace(path)
    except BaseException:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
        raise


def last_written(folder: str) -> float:
    """When a file last came into a stored folder, in seconds since the epoch."""
    filesystem, path = fsspec.url_to_fs(folder)
    if isinstance(filesystem, LocalFileSystem):
        return Path(path).stat().st_mtime
    return max((filesystem.modified(each).timestamp() for each in filesystem.find(path)), default=0.0)


@functools.lru_cache(maxsize=256)
def _clear_drafts(folder: Path, _period: int) -> None:
    """Once in a period, since a sweep writes thousands of files into one folder."""
    for draft in folder.glob(f"{_DRAFT}*"):
        with contextlib.suppress(OSError):  # Another writer may be clearing too.
            if time.time() - draft.lstat().st_mtime > _ABANDONED_SECONDS:
                (shutil.rmtree if draft.is_dir() else os.unlink)(draft)


@contextlib.contextmanager
def _turn_in(folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # Some network filesystems cannot lock a folder.
            descriptor = os.open(folder, os.O_RDONLY)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
