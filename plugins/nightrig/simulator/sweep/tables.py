"""A sweep's curves as the paper's three tables, and as one tidy table."""

import io
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nightrig.simulator import files
from nightrig.simulator.engine.records import Array
from nightrig.simulator.result import CURVES
from nightrig.simulator.sweep.definition import Case
from nightrig.simulator.sweep.layout import PUBLISHED, TIDY
from nightrig.simulator.sweep.runs import ENGINE_VERSION, Outcome, nan_to_none

_PUBLISHED_LOADS = 131
_RUNS_PER_GROUP = 120
_TIDY_COLUMNS = pa.schema(
    {"workload": pa.string(), "sc_policy": pa.string(), "tune": pa.float64()}
    | dict.fromkeys(("seed", "total_gpus", "load"), pa.int64())
    | dict.fromkeys(CURVES, pa.float64())
)


def render(results: Mapping[Case, Outcome], tune: float) -> dict[str, bytes]:
    ordered = dict(sorted(results.items()))
    published = {name: _published(ordered, tune, curve) for curve, name in enumerate(PUBLISHED)}
    return published | {TIDY: _tidy(ordered, tune)}


def _published(results: Mapping[Case, Outcome], tune: float, curve: int) -> bytes:
    keys = ["workload", "sc_policy", "tune", "seed", "total_gpus"][: 5 if curve == 0 else 4]

    def row(case: Case, outcome: Outcome) -> list[object]:
        values = nan_to_none(outcome.curves[curve, :_PUBLISHED_LOADS])
        gaps = [None] * (_PUBLISHED_LOADS - len(values))
        return [*(case.workload, case.policy, tune, case.seed, outcome.gpus)[: len(keys)], *values, *gaps]

    return files.as_csv([*keys, *range(_PUBLISHED_LOADS)], (row(*result) for result in results.items()))


def _tidy(results: Mapping[Case, Outcome], tune: float) -> bytes:
    sink = io.BytesIO()
    schema = _TIDY_COLUMNS.with_metadata({"nightrig.format": "1", "nightrig.engine": ENGINE_VERSION})
    runs = list(results.items())
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for start in range(0, len(runs), _RUNS_PER_GROUP):  # So that years of nightly runs take little memory.
            batches = [_rows(*run, tune) for run in runs[start : start + _RUNS_PER_GROUP]]
            writer.write_table(pa.Table.from_batches(batches))
    return sink.getvalue()


def _rows(case: Case, outcome: Outcome, tune: float) -> pa.RecordBatch:
    loads = np.flatnonzero(~np.isnan(outcome.curves[0]))
    keys = (case.workload, case.policy, float(tune), case.seed, outcome.gpus)
    numbers = map(_numbers, (loads, *outcome.curves[:, loads]))
    return pa.RecordBatch.from_arrays([*(_repeated(key, len(loads)) for key in keys), *numbers], schema=_TIDY_COLUMNS)


def _numbers(values: Array) -> pa.Array:
    """Return an Arrow array. `pa.array` would import pandas, which adds a seventh to a sweep's memory."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values.tobytes())])


def _repeated(value: str | float, count: int) -> pa.Array:
    if not isinstance(value, str):
        return _numbers(np.full(count, value))
    offsets = len(value.encode()) * np.arange(count + 1, dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(value.encode() * count)]
    return pa.Array.from_buffers(pa.string(), count, buffers)
