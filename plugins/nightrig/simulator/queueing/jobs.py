"""Read a list of jobs into columns: the pod CSV with times, and optionally `replicas`, `queue` and `priority`."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrig.errors import SetupError
from nightrig.simulator.engine.records import Array
from nightrig.simulator.inputs import csv_traces
from nightrig.simulator.model import Job
from nightrig.simulator.queueing import columns
from nightrig.simulator.queueing.columns import Columns

SECOND = 10**6  # Times are whole microseconds, so that sums of them are exact.
MAX_SECONDS = 10**11
MAX_TOTAL_PODS = 20_000_000

_REQUIRED = (*csv_traces.POD_COLUMNS[:-1], "creation_time")
_OPTIONAL = ("gpu_spec", "duration", "scheduled_time", "deletion_time", "replicas", "queue", "priority")
_MAX_REPLICAS = 1_000_000
_TIMES = ("creation_time", "scheduled_time", "deletion_time", "duration")
_SPREADSHEET_DAYS = (43_000, 50_000)  # Its numbers for the years 2017 to 2036.
_ABSENT = -1
_DATED = 2**62  # Added to a time that was given as a date.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+(?![\d.])|\d{8}T")
_DECIMAL = re.compile(r"\d+\.?\d*")
# Cells that are certain to be valid, and need no closer look.
_PLAIN_NAME = r"^[a-z0-9][ -~]{0,250}$"
_PLAIN_AMOUNT = r"^\d{1,9}$"
_PLAIN_TIME = r"^\d{1,11}(\.\d*)?$"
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
    jobs = _parse(columns.read(path, _REQUIRED, _OPTIONAL))
    pa.default_memory_pool().release_unused()  # Arrow would keep what the text took, and the engine cannot use it.
    return jobs


def from_list(jobs: Iterable[Job]) -> Jobs:
    """Check jobs as those of a file are. An error gives the job's position, from 1, as its line."""
    names = _REQUIRED + _OPTIONAL
    rows = (tuple([str(getattr(job, name, "")) for name in names]) for job in jobs)
    return _parse(columns.from_rows("jobs", enumerate(rows, 1), names))


def _parse(table: Columns) -> Jobs:
    cells, names = table.cells, pc.utf8_trim_whitespace(table.cells["name"])
    _parse_distinct(table, pc.if_else(pc.match_substring_regex(names, _PLAIN_NAME), "a", names), csv_traces.check_name)
    gpu_cells = pc.binary_join_element_wise(cells["num_gpu"], cells["gpu_milli"], cells["gpu_spec"], "\0")
    requests, request_of = _parse_distinct(table, gpu_cells, _gpu_request)
    gpus, specs = zip(*requests, strict=True)
    amounts = [_numbers(table, name, _PLAIN_AMOUNT, 1, _amount) for name in ("cpu_milli", "memory_mib")]
    replicas, replicas_of = _parse_distinct(table, cells["replicas"], partial(_amount, column="replicas"))
    times = {name: _numbers(table, name, _PLAIN_TIME, SECOND, _time) for name in _TIMES}
    jobs = Jobs(
        source=table.source,
        lines=table.lines,
        names=names.cast(pa.large_string()),
        sizes=np.array([np.take(gpus, request_of), *amounts, np.take(replicas, replicas_of)], np.int32).T,
        arrivals=times["creation_time"] % _DATED,
        durations=times["duration"],
        dated=bool(times["creation_time"][0] >= _DATED),
        specs=_labels(specs, request_of),
        queues=_labels(*_parse_distinct(table, cells["queue"], str.strip)),
        priorities=_labels(*_parse_distinct(table, cells["priority"], str.strip)),
    )
    _check_times(jobs, times)
    _fill_in_durations(jobs, times)
    _check_totals(jobs)
    return jobs


def _parse_distinct(table: Columns, cells: pa.ChunkedArray, parse: Callable[[str], Any]) -> tuple[list[Any], Array]:
    """Parse each distinct cell once, and return the values and each row's index among them."""
    encoded, values = cells.combine_chunks().dictionary_encode(), []
    codes = encoded.indices.to_numpy()
    for code, cell in enumerate(encoded.dictionary.to_pylist()):
        try:
            values.append(parse(cell))
        except (SetupError, ValueError) as error:
            raise SetupError(f"{table.source}:{table.lines[np.argmax(codes == code)]}: {error}") from None
    return values, codes


def _numbers(table: Columns, name: str, plain: str, scale: int, parse: Callable[..., int]) -> Array:
    """Return a column of numbers. Cells that match `plain` are converted all at once, and the others by `parse`."""
    cells = table.cells[name]
    is_plain = pc.match_substring_regex(cells, plain)
    values, codes = _parse_distinct(table, pc.if_else(is_plain, "0", cells), partial(parse, column=name))
    converted = pc.if_else(is_plain, cells, "0").cast(pa.float64()).to_numpy()
    return np.asarray(np.take(values, codes) + np.rint(converted * scale).astype(np.int64))


def _labels(texts: Sequence[str], codes: Array) -> Labels:
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    return Labels(list(numbers), np.array([numbers[text] for text in texts], np.int32)[codes])


def _gpu_request(cells: str) -> tuple[int, str]:
    _, _, count, milli, spec = csv_traces.pod_fields("0", "0", *cells.split("\0", 2))
    return count * milli, spec


def _amount(cell: str, column: str) -> int:
    if column == "replicas" and not csv_traces.cell_text(cell):
        return 1
    value = csv_traces.parse_count(cell, column)
    least, most = (1, _MAX_REPLICAS) if column == "replicas" else (0, 10**9)
    if not least <= value <= most:
        raise ValueError(f"{column} is {value}; give a whole number from {least} to {most:,}")
    return value


def _time(cell: str, column: str) -> int:
    """Return microseconds, `_DATED` plus those since 1970, or `_ABSENT`."""
    if not (text := csv_traces.cell_text(cell)) or text == "NaT":
        return _ABSENT
    if column != "duration" and _DATE.match(text):
        return _DATED + _date(text, column)
    wanted = "seconds, with no unit" if column == "duration" else "seconds, or a date such as 2025-07-10T09:00:00Z"
    seconds = float(text if _DECIMAL.fullmatch(text) else csv_traces.parse_number(text, column, wanted))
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


def _check_times(jobs: Jobs, times: dict[str, Array]) -> None:
    if (absent := times["creation_time"] == _ABSENT).any():
        raise jobs.error(absent, "creation_time is empty; give seconds, or a date such as 2025-07-10T09:00:00Z")
    for name in ("creation_time", "scheduled_time", "deletion_time"):
        if (odd := (times[name] != _ABSENT) & ((times[name] >= _DATED) != jobs.dated)).any():
            here, first = ("seconds", "a date") if jobs.dated else ("a date", "seconds")
            raise jobs.error(odd, f"{name} is {here}, but the first creation_time is {first}; use one or the other")
    seconds = times["creation_time"] / SECOND
    if _SPREADSHEET_DAYS[0] < seconds.min() < seconds.max() < _SPREADSHEET_DAYS[1] and (seconds % 1).any():
        _log.warning(
            "%s: the times are read as seconds; if they are a spreadsheet's days, save them as dates", jobs.source
        )


def _fill_in_durations(jobs: Jobs, times: dict[str, Array]) -> None:
    """Give each job without a duration the time from its scheduling, or else its creation, to its deletion."""
    created, scheduled, deleted = (times[f"{event}_time"] for event in ("creation", "scheduled", "deletion"))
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
