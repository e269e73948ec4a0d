"""A folder in a search's storage, and the data files that `X` and `y` may name. The driver uses this too."""

import contextlib
import io
import os
import pickle
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fsspec.core import url_to_fs  # An image may have an older fsspec, which has it only here.
from fsspec.implementations.local import LocalFileSystem

# The files of one fit.
INPUTS = "inputs.pkl"
RESULTS = "results"
HEARTBEAT = "heartbeat"
ESTIMATOR = "estimator.pkl"
SUMMARY = "summary.pkl"
OUTPUTS = frozenset((ESTIMATOR, SUMMARY))

# The files of one of its Jobs, in `job_folder`.
CLAIMS = "claims"
FAILURES = "failures"
CANCELLED = "cancelled"

DATA_SUFFIXES = (".npy", ".parquet", ".csv", ".pkl")


def open_url(url: str, options: Mapping[str, Any]) -> tuple[Any, str]:
    """Return a filesystem and a path in it. Other processes write there, so listings are not cached."""
    filesystem, path = url_to_fs(url, **{**options, "use_listings_cache": False})
    return filesystem, str(path).rstrip("/")


def read_data(url: str, options: Mapping[str, Any], *, is_target: bool) -> Any:
    """Return an `X` or a `y` that was given as a URL."""
    filesystem, path = open_url(url, options)
    file = io.BytesIO(filesystem.cat_file(path))
    if url.endswith(".pkl"):
        return pickle.load(file)
    if url.endswith(".npy"):
        import numpy as np

        return np.load(file)
    import pandas as pd

    table = pd.read_parquet(file) if url.endswith(".parquet") else pd.read_csv(file)
    return table.squeeze("columns") if is_target else table


@dataclass(frozen=True)
class Folder:
    filesystem: Any
    path: str

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.filesystem, f"{self.path}/{name}")

    def names(self) -> set[str]:
        try:
            found = {each.rstrip("/").rpartition("/")[2] for each in self.filesystem.ls(self.path, detail=False)}
        except FileNotFoundError:
            return set()
        return {name for name in found if not name.startswith(".")}

    def numbers(self) -> set[int]:
        return {int(name) for name in self.names() if name.isdigit()}

    def read(self, name: object) -> bytes:
        return bytes(self.filesystem.cat_file(f"{self.path}/{name}"))

    def read_many(self, names: Iterable[object]) -> list[bytes]:
        paths = [f"{self.path}/{name}" for name in names]
        if not self.filesystem.async_impl:
            return [self.filesystem.cat_file(path) for path in paths]
        return list(self.filesystem.cat_ranges(paths, None, None, on_error="raise"))  # Concurrently.

    def write(self, name: object, content: bytes, *, replace: bool = True) -> None:
        """Store `content` whole or not at all. Without `replace`, a file that exists is an error."""
        path = f"{self.path}/{name}"
        if isinstance(self.filesystem, LocalFileSystem):
            _write_file(Path(path), content, replace)
        else:  # An object store shows an upload only once it is complete.
            self.filesystem.pipe_file(path, content, mode="overwrite" if replace else "create")

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.filesystem.rm(self.path, recursive=True)


def job_folder(fit: Folder, resumes: int) -> Folder:
    """Return the folder of the fit's first Job, or of a later one, which the earlier Jobs' claims must not bind."""
    return fit / f"resume-{resumes}" if resumes else fit


def _write_file(path: Path, content: bytes, replace: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if not replace:
            # On a volume without hard links it is renamed instead. Two workers may then, rarely, do the same candidate.
            with contextlib.suppress(OSError):
                return path.hardlink_to(draft)
            if path.exists():
                raise FileExistsError(path)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
