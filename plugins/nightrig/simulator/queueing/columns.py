"""A CSV file as columns of text, for files of millions of rows. It gives the cells that `csv_traces.read_rows` does."""

import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nightrig.errors import SetupError
from nightrig.simulator.engine.records import Array
from nightrig.simulator.inputs import csv_traces
from nightrig.simulator.model import MAX_PODS

_BATCH = 2000


class Columns(NamedTuple):
    source: str
    lines: Array
    cells: pa.Table


def read(path: Path, required: Sequence[str], optional: Sequence[str]) -> Columns:
    """Return these columns. An absent optional one has empty cells."""
    found = _read_regular(path, required, optional)
    return found or from_rows(str(path), csv_traces.read_rows(path, required, optional), [*required, *optional])


def from_rows(source: str, rows: Iterator[tuple[int, tuple[str, ...]]], names: Sequence[str]) -> Columns:
    """Return the columns of rows that come with their line numbers."""
    lines, batches = list[int](), []
    while batch := list(itertools.islice(rows, _BATCH)):
        numbers, cells = zip(*batch, strict=True)
        lines += numbers
        if len(lines) > MAX_PODS:
            raise SetupError(f"{source}:{lines[MAX_PODS]}: more than {MAX_PODS:,} rows; keep fewer")
        batches.append(pa.record_batch([pa.array(each, pa.string()) for each in zip(*cells, strict=True)], names))
    if not batches:
        raise SetupError(f"{source}: no rows under the header; add some")
    return Columns(source, np.array(lines, np.int32), pa.Table.from_batches(batches))


def _read_regular(path: Path, required: Sequence[str], optional: Sequence[str]) -> Columns | None:
    """Read with Arrow, which is much faster, if each line under the header is one full row. Otherwise return None."""
    content = csv_traces.read_text(path, csv_traces.MAX_BYTES).rstrip("\r\n").encode()
    head = list(itertools.islice(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), csv_traces.HEADER_WITHIN))
    header_line, separator, width, positions = csv_traces.find_columns(path, head, required, optional)
    count, start = content.count(b"\n") + 1 - header_line, len("".join(head[:header_line]).encode())
    if separator == " " or b' "' in content or content.count(b'"') % 2 or not 0 < count <= MAX_PODS:
        return None
    names = [str(position) for position in range(width + 1)]
    used = sorted({names[position] for position in positions if position < width})
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content).slice(start)),
            pyarrow.csv.ReadOptions(column_names=names[:-1], use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(include_columns=used, column_types=dict.fromkeys(used, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    table = table.append_column(names[-1], pa.repeat("", len(table)))
    cells = pa.table([table[names[position]] for position in positions], [*required, *optional])
    if len(cells) != count or pc.any(pc.equal(pc.utf8_trim_whitespace(cells[0]), "")).as_py():
        return None
    return Columns(str(path), np.arange(count, dtype=np.int32) + header_line + 1, cells)
