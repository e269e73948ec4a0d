"""The files of a replay."""

import io
import json
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightrig.reports.exhibits import Table
from nightrig.simulator import files
from nightrig.simulator.queueing import report
from nightrig.simulator.queueing.result import Replay

_BATCH = 100_000


def write(result: Replay, folder: Path, subtitle: str, notices: Iterable[Table] = ()) -> None:
    pa.default_memory_pool().release_unused()
    contents = {
        report.JOBS_CSV: _csv(result.jobs),
        report.JOBS_PARQUET: _parquet(result.jobs),
        report.TIMELINE: _parquet(result.timeline),
        report.SUMMARY: json.dumps(result.summary, indent=1).encode(),
        report.PAGE: report.render(result, subtitle, notices).encode(),
    }
    files.write(str(folder), contents)


def _parquet(table: pa.Table) -> bytes:
    sink = io.BytesIO()
    labelled = table.replace_schema_metadata({"nightrig.format": "1"})
    pq.write_table(labelled, sink, compression="zstd", row_group_size=_BATCH)
    return sink.getvalue()


def _csv(table: pa.Table) -> bytes:
    """Return what `files.as_csv` would, but column by column, since there may be millions of rows."""
    sink = io.BytesIO()
    sink.write(files.as_csv(table.column_names, []))
    for batch in table.to_batches(_BATCH):
        lines = pc.binary_join_element_wise(*map(_cells, batch.columns), ",", null_handling="replace")
        sink.write("\n".join([*lines.to_pylist(), ""]).encode())
    return sink.getvalue()


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        text = pc.replace_substring(column.cast(pa.timestamp("us")).cast(pa.string()), " ", "T")
        return pc.binary_join_element_wise(pc.replace_substring(text, ".000000", ""), "Z", "")
    if not pa.types.is_large_string(column.type):
        return column.cast(pa.string())
    encoded = column.cast(pa.string()).dictionary_encode()
    values = encoded.dictionary
    special = pc.match_substring_regex(values, r'^[=+\-@\t\r]|[",\r\n]')
    escaped = [files.as_csv([], [[text]]).decode()[1:-1] for text in values.filter(special).to_pylist()]
    values = pc.replace_with_mask(values, special, pa.array(escaped, pa.string()))
    return values.take(encoded.indices)
