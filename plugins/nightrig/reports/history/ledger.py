"""The history in storage: one file for each verdict, never changed.

A file's name holds the time and the verdict, so one listing tells since when a scenario is red, and only the few
entries that are shown need reading. Nothing is shared between writers, so runs that overlap cannot lose an entry.
"""

import contextlib
import datetime
import functools
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import fsspec
from fsspec.implementations.local import LocalFileSystem

from nightrig import storage
from nightrig.errors import SetupError
from nightrig.reports.history import entry
from nightrig.reports.history.entry import Entry
from nightrig.reports.record import Record, Status

FOLDER_NAME = r"\d{8}T\d{6}Z-[0-9a-f]{10}"
DAG_ID = r"(?!\.+$)[\w.-]+"

_NAME = re.compile(rf"(\d{{8}}T\d{{6}}\.\d{{6}}Z)_(passed|failed|error|interrupted)_({FOLDER_NAME})\.json")
_READERS = 16


class Verdict(NamedTuple):
    """An entry, as far as its name tells. A run that is cleared and run again has several, and one folder."""

    dag_id: str
    stamp: str
    status: Status
    folder: str

    @property
    def time(self) -> datetime.datetime:
        return datetime.datetime.fromisoformat(self.stamp)

    @property
    def address(self) -> str:
        return storage.url("history", self.dag_id, f"{self.stamp}_{self.status}_{self.folder}.json")

    @property
    def is_green(self) -> bool:
        return self.status is Status.PASSED

    @property
    def is_red(self) -> bool:
        """An interrupted run is neither."""
        return self.status in (Status.FAILED, Status.ERROR)


def add(record: Record, folder: str) -> None:
    storage.write_all(file_for(record, folder))


def file_for(record: Record, folder: str) -> dict[str, bytes]:
    """A run's entry, by its address."""
    stamp = datetime.datetime.fromtimestamp(record.ended, datetime.UTC).strftime("%Y%m%dT%H%M%S.%fZ")
    verdict = Verdict(record.dag_id, stamp, record.verdict, folder)
    return {verdict.address: Entry.of(record).model_dump_json().encode()}


def dag_ids() -> list[str]:
    return [name for name in names_in(storage.url("history")) if re.fullmatch(DAG_ID, name)]


def verdicts_of(dag_id: str) -> list[Verdict]:
    """The oldest first."""
    matches = map(_NAME.fullmatch, names_in(storage.url("history", dag_id)))
    return [Verdict(dag_id, each[1], Status(each[2]), each[3]) for each in matches if each]


def read(verdicts: Sequence[Verdict]) -> dict[Verdict, Entry]:
    addresses = [each.address for each in verdicts]
    with explaining():
        if storage.is_local():
            return dict(zip(verdicts, map(_entry_at, addresses), strict=True))
        with ThreadPoolExecutor(_READERS) as pool:
            return dict(zip(verdicts, pool.map(_entry_at, addresses), strict=True))


def names_in(address: str) -> list[str]:
    with explaining():
        filesystem, path = _open(address)
        try:
            if isinstance(filesystem, LocalFileSystem):
                return sorted(os.listdir(path))  # noqa: PTH208 (fsspec would stat each, and pathlib parse each)
            return sorted(each.rstrip("/").rpartition("/")[2] for each in filesystem.ls(path, detail=False))
        except (FileNotFoundError, NotADirectoryError):
            return []


def remove(address: str) -> None:
    with explaining(), contextlib.suppress(FileNotFoundError):
        filesystem, path = _open(address)
        filesystem.rm(path, recursive=True)


@contextlib.contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except SetupError:
        raise
    except Exception as error:  # Each of fsspec's back ends has errors of its own.
        raise SetupError(f"Cannot use the storage: {error}. Check NIGHTRIG_STORAGE and its credentials.") from None


def _open(address: str) -> tuple[Any, str]:
    filesystem, path = fsspec.url_to_fs(address)
    filesystem.invalidate_cache()  # Other processes write here.
    return filesystem, path


@functools.lru_cache(maxsize=20_000)
def _entry_at(address: str) -> Entry:
    return entry.parse(storage.read(address))
