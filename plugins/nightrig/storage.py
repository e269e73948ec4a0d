"""Records and results, under the fsspec URL in `NIGHTRIG_STORAGE`."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from nightrig import disk
from nightrig.errors import SetupError
from nightrig.redaction import Redactor, without_login
from nightrig.settings import Settings


def url(*parts: str) -> str:
    """Return the address of a stored file or folder."""
    return "/".join([Settings().storage.rstrip("/"), *parts])


def shown() -> str:
    """Return the storage's address for display, without a password that it may hold."""
    return without_login(url()).removeprefix("file://")


def explain(error: object) -> str:
    """Return the text of a back end's error, which may quote the address, without credentials."""
    return Redactor.from_environment().hide(str(error))


def is_local() -> bool:
    return "://" not in shown()


def read(address: str) -> bytes:
    if address.startswith("/") and "::" not in address:  # fsspec takes several times as long over a small file.
        with open(address, "rb", buffering=0) as file:  # noqa: PTH123 (so does pathlib)
            return file.read()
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


def list_folder(address: str) -> list[str]:
    """Return the sorted names in a stored folder, or none if it does not exist."""
    with translate_errors():
        filesystem, path = _open(address)
        try:
            if isinstance(filesystem, LocalFileSystem):
                return sorted(os.listdir(path))  # noqa: PTH208 (fsspec would stat each, and pathlib parse each)
            return sorted(each.rstrip("/").rpartition("/")[2] for each in filesystem.ls(path, detail=False))
        except (FileNotFoundError, NotADirectoryError):
            return []


def remove(address: str) -> None:
    with translate_errors(), contextlib.suppress(FileNotFoundError):
        filesystem, path = _open(address)
        filesystem.rm(path, recursive=True)


@contextlib.contextmanager
def translate_errors() -> Iterator[None]:
    """Turn any error of the storage into a SetupError."""
    try:
        yield
    except SetupError:
        raise
    except Exception as error:  # Each of fsspec's back ends has errors of its own.
        raise SetupError(
            f"Cannot use the storage: {explain(error)}. Check NIGHTRIG_STORAGE and its credentials."
        ) from None


def _open(address: str) -> tuple[Any, str]:
    filesystem, path = fsspec.url_to_fs(address)
    filesystem.invalidate_cache()  # Other processes write here.
    return filesystem, path
