"""The history in storage: one small file for each verdict, which is never changed and outlives the run's evidence.

A file's name holds the time and the verdict, so one listing tells since when a scenario is red, and only the few
entries that are shown need reading. Writers share no file, so runs that overlap cannot lose an entry.
"""

import contextlib
import datetime
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from nightrig import storage
from nightrig.kube.ownership import digest
from nightrig.reports import entry
from nightrig.reports.entry import Entry, Outcomes, Statuses
from nightrig.reports.record import Record, Status

FOLDER_NAME = r"\d{8}T\d{6}Z-[0-9a-f]{10}"
STAMP = r"\d{8}T\d{6}\.\d{6}Z"
DAG_ID = r"(?!\.+$)[\w.-]+"

# The tags at the end of an entry's name.
PARTIAL = "partial"  # Only some checks were selected.
KNOWN = "known"  # It has known failures.
EMPTY = "empty"  # Nothing was applicable.
UNCOUNTED = "uncounted"  # A cleared run that says nothing of the platform today.

_NAME = re.compile(rf"({STAMP})_(passed|failed|error|interrupted)_({FOLDER_NAME})((?:_[a-z]+)*)\.json")
_STATUSES = {each.value: each for each in Status}
_READERS = 16
_CLOCK_SKEW = datetime.timedelta(minutes=5)
_UNREADABLE = (FileNotFoundError, PermissionError, IsADirectoryError)

_T = TypeVar("_T")


class Verdict(NamedTuple):
    """What an entry's file name says. A run that is cleared and run again has several, and one folder."""

    dag_id: str
    stamp: str
    status: Status
    folder: str
    tags: tuple[str, ...] = ()

    @property
    def time(self) -> datetime.datetime:
        return datetime.datetime.fromisoformat(self.stamp)

    @property
    def name(self) -> str:
        return "_".join([self.stamp, self.status, self.folder, *self.tags]) + ".json"

    @property
    def address(self) -> str:
        return storage.url("history", self.dag_id, self.name)

    @property
    def is_green(self) -> bool:
        """Whether the whole scenario passed. A run that was partial, or had nothing applicable, does not show that."""
        return self.status is Status.PASSED and PARTIAL not in self.tags and EMPTY not in self.tags

    @property
    def is_red(self) -> bool:
        """Whether the run failed or had an error. An interrupted run is neither red nor green."""
        return self.status.is_failure

    def is_of(self, run_id: str) -> bool:
        return self.folder.endswith(f"-{digest(self.dag_id, run_id)}")


class Listing(NamedTuple):
    """A DAG's verdicts, the oldest first."""

    dated: list[Verdict]
    counted: list[Verdict]  # Those of `dated` that decide the state.
    future: list[Verdict]
    misnamed: list[str]  # Files whose names hold no real date.

    @property
    def latest_attempts(self) -> dict[str, Verdict]:
        """The verdict whose files are in each run's folder."""
        return {each.folder: each for each in (*self.dated, *self.future)}


class Streak(NamedTuple):
    """The red verdicts since the last green one."""

    last_green: Verdict | None
    reds: list[Verdict]

    @classmethod
    def of(cls, verdicts: Sequence[Verdict]) -> "Streak":
        green = next((index for index in reversed(range(len(verdicts))) if verdicts[index].is_green), -1)
        return cls(verdicts[green] if green >= 0 else None, [each for each in verdicts[green + 1 :] if each.is_red])

    @property
    def key_runs(self) -> list[Verdict]:
        """The last green run, the first red one and the latest red one."""
        return [*filter(None, [self.last_green]), *self.reds[:1], *self.reds[-1:]]


def stamp_of(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).strftime("%Y%m%dT%H%M%S.%fZ")


def entry_file(record: Record, folder: str) -> dict[str, bytes]:
    """Return the content of a run's entry, keyed by its address."""
    applies = {
        PARTIAL: record.is_partial,
        KNOWN: any(check.known for check in record.checks),
        EMPTY: record.nothing_was_applicable,
        UNCOUNTED: record.is_uncounted,
    }
    tags = tuple(tag for tag in applies if applies[tag])
    verdict = Verdict(record.dag_id, stamp_of(record.ended), record.verdict, folder, tags)
    return {verdict.address: Entry.of(record).model_dump_json().encode()}


def manifest_files(record: Record) -> dict[str, bytes]:
    """Return the run's manifests that the history does not have yet, keyed by their addresses."""
    stored = set(storage.list_folder(storage.url("manifests", record.dag_id))) if record.manifests else set()
    return {
        _manifest_address(record.dag_id, name): text.encode(errors="replace")
        for name, text in record.manifests.items()
        if f"{name}.yaml" not in stored
    }


def manifest_text(dag_id: str, name: str) -> str | None:
    """Return the manifest with this digest, or None if it was not kept."""
    if name.isalnum():
        with storage.translate_errors(), contextlib.suppress(*_UNREADABLE):
            return storage.read(_manifest_address(dag_id, name)).decode(errors="replace")
    return None


def dag_ids() -> list[str]:
    return [name for name in storage.list_folder(storage.url("history")) if re.fullmatch(DAG_ID, name)]


def listing_of(dag_id: str) -> Listing:
    listing, horizon = Listing([], [], [], []), datetime.datetime.now(datetime.UTC) + _CLOCK_SKEW
    for match in filter(None, map(_NAME.fullmatch, storage.list_folder(storage.url("history", dag_id)))):
        verdict = Verdict(dag_id, match[1], _STATUSES[match[2]], match[3], tuple(match[4].split("_")[1:]))
        try:
            (listing.future if verdict.time > horizon else listing.dated).append(verdict)
        except ValueError:
            listing.misnamed.append(match[0])
    listing.counted.extend(_counted(listing.dated))
    return listing


def verdicts_of(dag_id: str) -> list[Verdict]:
    """Return the verdicts that decide a DAG's state, the oldest first."""
    return listing_of(dag_id).counted


def read(verdicts: Sequence[Verdict]) -> dict[Verdict, Entry]:
    return dict(zip(verdicts, _read_each(_entry_at, verdicts), strict=True))


def read_statuses(verdicts: Sequence[Verdict]) -> Iterator[Statuses]:
    """Yield only the statuses of each entry, and none for one that cannot be read. This is quick for thousands."""
    return _read_each(_statuses_at, verdicts)


def prune(dag_id: str, older_than: datetime.timedelta, keep: Sequence[Verdict] = ()) -> int:
    """Delete old runs' folders, and return their number. The history stays, as do `keep` and the streak's key runs."""
    listing = listing_of(dag_id)
    verdicts = [*listing.dated, *listing.future]
    horizon = datetime.datetime.now(datetime.UTC) - older_than
    kept = [*(each for each in verdicts if each.time >= horizon), *Streak.of(listing.counted).key_runs, *keep]
    expired = {each.folder for each in verdicts} - {each.folder for each in kept}
    stored = {name for name in storage.list_folder(storage.url("runs", dag_id)) if re.fullmatch(FOLDER_NAME, name)}
    without_entry = stored - {each.folder for each in verdicts}
    removable = (stored & expired) | {each for each in without_entry if _is_abandoned(dag_id, each, horizon)}
    for folder in removable:
        storage.remove(storage.url("runs", dag_id, folder))
    return len(removable)


def _counted(verdicts: Sequence[Verdict]) -> Iterator[Verdict]:
    """Leave out a further attempt at a run once another run has ended."""
    seen, newest = set(), ""
    for each in verdicts:
        if UNCOUNTED not in each.tags and (each.folder == newest or each.folder not in seen):
            newest = each.folder
            yield each
        seen.add(each.folder)


def _manifest_address(dag_id: str, name: str) -> str:
    return storage.url("manifests", dag_id, f"{name}.yaml")


def _is_abandoned(dag_id: str, folder: str, horizon: datetime.datetime) -> bool:
    """Return whether a folder with no entry is old. The date in its name may be a backfill's."""
    with storage.translate_errors(), contextlib.suppress(FileNotFoundError):
        return storage.last_written(storage.url("runs", dag_id, folder)) < horizon.timestamp()
    return False


def _read_each(reader: Callable[[str], _T], verdicts: Sequence[Verdict]) -> Iterator[_T]:
    root = storage.url("history")
    addresses = (f"{root}/{each.dag_id}/{each.name}" for each in verdicts)
    with storage.translate_errors():
        if storage.is_local():
            yield from map(reader, addresses)
        else:
            with ThreadPoolExecutor(_READERS) as pool:
                yield from pool.map(reader, addresses)


def _entry_at(address: str) -> Entry:
    try:
        return Entry.parse(_content_at(address))
    except _UNREADABLE as error:
        return Entry.unreadable(f"This entry of the history cannot be read ({type(error).__name__}).")


def _statuses_at(address: str) -> Statuses:
    with contextlib.suppress(ValueError, *_UNREADABLE):
        outcomes = Outcomes.model_validate_json(_content_at(address))
        if outcomes.format <= entry.FORMAT:
            return outcomes.by_check
    return {}


def _content_at(address: str) -> bytes:
    return _download(address) if "://" in address else storage.read(address)


@functools.lru_cache(maxsize=20_000)
def _download(address: str) -> bytes:
    return storage.read(address)
