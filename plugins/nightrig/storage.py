"""Records and results, under the fsspec URL in `NIGHTRIG_STORAGE`."""

import os
import re
import tempfile
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from nightrig import paths


def url(*parts: str) -> str:
    """The address of a stored file or folder."""
    root = os.environ.get("NIGHTRIG_STORAGE") or str(paths.home() / "storage")
    return "/".join([root.rstrip("/"), *parts])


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
    filesystem, path = fsspec.url_to_fs(address)
    if isinstance(filesystem, LocalFileSystem):
        write_file(Path(path), content)
    else:  # An object store shows an upload only once it is complete.
        filesystem.pipe_file(path, content)


def write_file(path: Path, content: bytes) -> None:
    """Replace a local file whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
