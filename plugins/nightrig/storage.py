"""Records and results, under the fsspec URL in `NIGHTRIG_STORAGE`."""

import re
from collections.abc import Mapping
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from nightrig import disk
from nightrig.settings import Settings


def url(*parts: str) -> str:
    """Return the address of a stored file or folder."""
    return "/".join([Settings().storage.rstrip("/"), *parts])


def shown() -> str:
    """Return the storage's address for display, without a password that it may hold."""
    return re.sub(r"(?<=://)[^/]*@", "", url()).removeprefix("file://")


def is_local() -> bool:
    return "://" not in shown()


def read(address: str) -> bytes:
    filesystem, path = fsspec.url_to_fs(address)
    return bytes(filesystem.cat_file(path))


def write(address: str, content: bytes) -> None:
    """Store `content` atomically."""
    write_all({address: content})


def write_all(contents: Mapping[str, bytes]) -> None:
    """Store each content at its address, in this order. Local files are replaced together; see `disk.write_all`."""
    local = {}
    for address, content in contents.items():
        filesystem, path = fsspec.url_to_fs(address)
        if isinstance(filesystem, LocalFileSystem):
            local[Path(path)] = content
        else:  # An object store shows an upload only once it is complete.
            filesystem.pipe_file(path, content)
    if local:
        disk.write_all(local)


def last_written(folder: str) -> float:
    """Return when a file was last added to a stored folder, in seconds since the epoch."""
    filesystem, path = fsspec.url_to_fs(folder)
    if isinstance(filesystem, LocalFileSystem):
        return Path(path).stat().st_mtime
    return max((filesystem.modified(each).timestamp() for each in filesystem.find(path)), default=0.0)
