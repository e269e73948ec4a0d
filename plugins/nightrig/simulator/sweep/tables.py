"""A sweep's curves as the paper's three tables, and as one tidy table."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nightrig.simulator import curves, files
from nightrig.simulator.sweep import outcomes
from nightrig.simulator.sweep.definition import Case
from nightrig.simulator.sweep.outcomes import Outcome

PUBLISHED = ("analysis_allo_discrete.csv", "analysis_frag_discrete.csv", "analysis_frag_ratio_discrete.csv")
TIDY = "curves.parquet"
_PUBLISHED_LOADS = 131


def render(results: Mapping[Case, Outcome], tune: float) -> dict[str, bytes]:
    ordered = dict(sorted(results.items()))
    return {name: _published(ordered, tune, curve) for curve, name in enumerate(PUBLISHED)} | {
        TIDY: _tidy(ordered, tune)
    }


def _published(results: Mapping[Case, Outcome], tune: float, curve: int) -> bytes:
    keys = ["workload", "sc_policy", "tune", "seed", "total_gpus"][: 5 if curve == 0 else 4]

    def row(case: Case, outcome: Outcome) -> list[object]:
        values = outcomes.with_gaps(outcome.curves[curve, :_PUBLISHED_LOADS])
        gaps = [None] * (_PUBLISHED_LOADS - len(values))
        return [*(case.workload, case.policy, tune, case.seed, outcome.gpus)[: len(keys)], *values, *gaps]

    return files.as_csv([*keys, *range(_PUBLISHED_LOADS)], (row(*result) for result in results.items()))


def _tidy(results: Mapping[Case, Outcome], tune: float) -> bytes:
    sink = pa.BufferOutputStream()
    runs = list(results.items())
    groups = (_rows(dict(runs[start : start + 1000]), tune) for start in range(0, len(runs), 1000))
    first = next(groups)
    with pq.ParquetWriter(sink, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for group in groups:  # One at a time, so that years of nightly runs take no more memory than a few.
            writer.write_table(group)
    return bytes(sink.getvalue())


def _rows(results: Mapping[Case, Outcome], tune: float) -> pa.Table:
    loads = [np.flatnonzero(~np.isnan(outcome.curves[0])) for outcome in results.values()]
    values = np.hstack([outcome.curves[:, known] for outcome, known in zip(results.values(), loads, strict=True)])
    runs = pa.table(
        {
            "workload": [case.workload for case in results],
            "sc_policy": [case.policy for case in results],
            "tune": [tune] * len(results),
            "seed": [case.seed for case in results],
            "total_gpus": [outcome.gpus for outcome in results.values()],
        },
        metadata={"nightrig.format": "1", "nightrig.engine": outcomes.engine_version()},
    )
    table = runs.take(np.repeat(np.arange(len(results)), [len(known) for known in loads]))
    for name, column in zip(("load", *curves.NAMES), (np.concatenate(loads), *values), strict=True):
        table = table.append_column(name, pa.array(column))
    return table
