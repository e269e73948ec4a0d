"""Read a list of jobs into columns: the pod CSV with times, and optionally `replicas`, `queue` and `priority`."""

import itertools
import logging
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nightrig.errors import SetupError
from nightrig.simulator.engine.records import Array
from nightrig.simulator.inputs import csv_traces
from nightrig.simulator.model import MAX_PODS, Job

SECOND = 10**6  # Times are whole microseconds, so that sums of them are exact.
MAX_SECONDS = 10**11
MAX_TOTAL_PODS = 20_000_000

_REQUIRED = (*csv_traces.POD_COLUMNS[:-1], "creation_time")
_OPTIONAL = ("gpu_spec", "duration", "scheduled_time", "deletion_time", "replicas", "queue", "priority")
_MAX_REPLICAS = 1_000_000
_BATCH = 50_000
_ABSENT = -1
_DATED = 2**62  # Added to a time that was given as a date.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+(?![\d.])|\d{8}T")
_PLAIN_SECONDS = re.compile(r"\d+\.?\d*")
_log = logging.getLogger(__name__)


class Labels(NamedTuple):
    """A column of text: its distinct values, and each row's index among them."""

    values: list[str]
    codes: Array


@dataclass(frozen=True)
class Jobs:
    """Jobs in the order of their file. Many replays can share them."""

    source: str
    lines: Array
    names: pa.ChunkedArray
    sizes: Array  # For each job: one pod's milli-GPU, milli-CPU and MiB, and the number of pods.
    arrivals: Array
    durations: Array
    dated: bool  # Whether arrivals count from 1970.
    specs: Labels
    queues: Labels
    priorities: Labels

    def error(self, rows: Array, message: str) -> SetupError:
        """Return an error at the first of the rows that are true."""
        return SetupError(f"{self.source}:{self.lines[rows.argmax()]}: {message}")


def read(path: Path) -> Jobs:
    """Read a CSV file, or the `jobs.csv` of a folder."""
    path = path / "jobs.csv" if path.is_dir() else path
    return _from_rows(str(path), csv_traces.read_rows(path, _REQUIRED, _OPTIONAL))


def from_list(jobs: Iterable[Job]) -> Jobs:
    """Check jobs as those of a file are. An error gives the job's position, from 1, as its line."""
    rows = (tuple(str(getattr(job, column, "")) for column in _REQUIRED + _OPTIONAL) for job in jobs)
    return _from_rows("jobs", enumerate(rows, 1))


def _from_rows(source: str, rows: Iterator[tuple[int, tuple[str, ...]]]) -> Jobs:
    reader, batches = _Reader(source), []
    while batch := list(itertools.islice(rows, _BATCH)):
        if len(batches) * _BATCH >= MAX_PODS:
            raise SetupError(f"{source}:{batch[0][0]}: more than {MAX_PODS:,} rows; keep fewer")
        batches.append(reader.parse(batch))
    if not batches:
        raise SetupError(f"{source}: no rows under the header; add some")
    columns = {name: np.concatenate([batch.pop(name) for batch in batches]) for name in list(batches[0])}
    jobs = Jobs(
        source=source,
        lines=columns["line"],
        names=pa.chunked_array(reader.names),
        sizes=columns["size"],
        arrivals=columns["creation_time"] % _DATED,
        durations=columns["duration"],
        dated=bool(columns["creation_time"][0] >= _DATED),
        specs=Labels(list(reader.labels["gpu_spec"]), columns["gpu_spec"]),
        queues=Labels(list(reader.labels["queue"]), columns["queue"]),
        priorities=Labels(list(reader.labels["priority"]), columns["priority"]),
    )
    _check_times(jobs, columns)
    _fill_in_durations(jobs, columns)
    _check_totals(jobs)
    return jobs


class _Reader:
    """Parses batches of rows column by column, and each distinct cell of a column once."""

    def __init__(self, source: str) -> None:
        self.names: list[pa.Array] = []
        self.labels: dict[str, dict[str, int]] = {"gpu_spec": {}, "queue": {}, "priority": {}}
        self._source = source
        self._lines: Sequence[int] = ()

    def parse(self, batch: list[tuple[int, tuple[str, ...]]]) -> dict[str, Array]:
        self._lines, rows = zip(*batch, strict=True)
        cells = dict(zip(_REQUIRED + _OPTIONAL, zip(*rows, strict=True), strict=True))
        self.names.append(pa.array(self._each(cells["name"], _name, "name"), pa.large_string()))
        gpu_cells = list(zip(cells["num_gpu"], cells["gpu_milli"], cells["gpu_spec"], strict=True))
        gpus, cells["gpu_spec"] = zip(*self._each(gpu_cells, _gpu_request, ""), strict=True)
        amounts = [self._each(cells[name], _amount, name) for name in ("cpu_milli", "memory_mib", "replicas")]
        columns = {"line": np.array(self._lines, np.int32), "size": np.array([gpus, *amounts], np.int32).T}
        for name in ("creation_time", "scheduled_time", "deletion_time", "duration"):
            columns[name] = np.array(self._each(cells[name], _time, name), np.int64)
        for name in self.labels:
            columns[name] = np.array(self._each(cells[name], self._code, name), np.int32)
        return columns

    def _each(self, cells: Sequence[Hashable], parse: Callable[[Any, str], Any], column: str) -> list[Any]:
        parsed = dict.fromkeys(cells)
        for cell in parsed:
            try:
                parsed[cell] = parse(cell, column)
            except (SetupError, ValueError) as error:
                raise SetupError(f"{self._source}:{self._lines[cells.index(cell)]}: {error}") from None
        return list(map(parsed.__getitem__, cells))

    def _code(self, cell: str, column: str) -> int:
        return self.labels[column].setdefault(cell.strip(), len(self.labels[column]))


def _name(cell: str, _column: str) -> str:
    csv_traces.check_name(name := cell.strip())
    return name


def _gpu_request(cells: tuple[str, str, str], _column: str) -> tuple[int, str]:
    _, _, count, milli, spec = csv_traces.pod_fields("0", "0", *cells)
    return count * milli, spec


def _amount(cell: str, column: str) -> int:
    if column == "replicas" and not csv_traces.cell_text(cell):
        return 1
    value = int(cell) if cell.isdecimal() and len(cell) < 20 else csv_traces.parse_count(cell, column)
    least, most = (1, _MAX_REPLICAS) if column == "replicas" else (0, 10**9)
    if not least <= value <= most:
        raise ValueError(f"{column} is {value}; give a whole number from {least} to {most:,}")
    return value


def _time(cell: str, column: str) -> int:
    """Return microseconds, `_DATED` plus those since 1970, or `_ABSENT`."""
    if _PLAIN_SECONDS.fullmatch(cell):
        seconds = float(cell)
    elif not (text := csv_traces.cell_text(cell)) or text == "NaT":
        return _ABSENT
    elif column != "duration" and _DATE.match(text):
        return _DATED + _date(text, column)
    else:
        wanted = "seconds, with no unit" if column == "duration" else "seconds, or a date such as 2025-07-10T09:00:00Z"
        seconds = float(text if _PLAIN_SECONDS.fullmatch(text) else csv_traces.parse_number(text, column, wanted))
    if not 0 <= seconds <= MAX_SECONDS:
        raise ValueError(f"{column} is {cell.strip():.40}; give seconds (not milliseconds) from 0 to {MAX_SECONDS:,}")
    return round(seconds * SECOND)


def _date(text: str, column: str) -> int:
    try:
        date = datetime.fromisoformat(text.upper().replace("/", "-").removesuffix("UTC").strip())
    except ValueError:
        raise ValueError(f"{column} is {text!r:.40}; write it with the year first, as 2025-07-10T09:00:00Z") from None
    time = (date.replace(tzinfo=date.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    if not 0 <= time <= MAX_SECONDS * SECOND:
        raise ValueError(f"{column} is {text}; give a date from 1970 to 5000, or leave it empty if there is none")
    return time


def _check_times(jobs: Jobs, columns: dict[str, Array]) -> None:
    if (absent := columns["creation_time"] == _ABSENT).any():
        raise jobs.error(absent, "creation_time is empty; give seconds, or a date such as 2025-07-10T09:00:00Z")
    for name in ("creation_time", "scheduled_time", "deletion_time"):
        if (odd := (columns[name] != _ABSENT) & ((columns[name] >= _DATED) != jobs.dated)).any():
            here, first = ("seconds", "a date") if jobs.dated else ("a date", "seconds")
            raise jobs.error(odd, f"{name} is {here}, but the first creation_time is {first}; use one or the other")


def _fill_in_durations(jobs: Jobs, columns: dict[str, Array]) -> None:
    """Give each job without a duration the time from its scheduling, or else its creation, to its deletion."""
    created, scheduled, deleted = (columns[f"{event}_time"] for event in ("creation", "scheduled", "deletion"))
    began, absent = np.where(scheduled == _ABSENT, created, scheduled), jobs.durations == _ABSENT
    if (endless := absent & (deleted == _ABSENT)).any():
        if (deleted == _ABSENT).all():
            raise jobs.error(endless, "this job has no duration and no deletion_time; give one of them")
        deleted = np.where(endless, max(deleted.max(), began.max()), deleted)
        problem = f"no deletion_time ({endless.sum():,} in all); such a job is taken to last until the file's last time"
        _log.warning("%s", jobs.error(endless, problem))
    if (backwards := absent & (deleted < began)).any():
        raise jobs.error(backwards, "deletion_time is before scheduled_time or creation_time; correct one of them")
    np.copyto(jobs.durations, deleted - began, where=absent)


def _check_totals(jobs: Jobs) -> None:
    if len(jobs.names.unique()) < len(jobs.names):
        line_of: dict[str, int] = {}
        for name, line in zip(jobs.names.to_pylist(), jobs.lines.tolist(), strict=True):
            if line_of.setdefault(name, line) != line:
                problem = f"the name {name!r} is already on line {line_of[name]}; rename or remove one"
                raise SetupError(f"{jobs.source}:{line}: {problem}")
    if (beyond := jobs.sizes[:, -1].cumsum() > MAX_TOTAL_PODS).any():
        raise jobs.error(beyond, f"this makes more than {MAX_TOTAL_PODS:,} pods; keep fewer")
    if (beyond := jobs.durations.cumsum(dtype=float) > 2**62).any():
        raise jobs.error(beyond, "up to here the jobs last over 100,000 years in all; give their times in seconds")
