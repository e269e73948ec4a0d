"""A sweep's replays as one table, in CSV and in Parquet."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

from nightrig.simulator import files
from nightrig.simulator.queueing.result import CAUSES
from nightrig.simulator.sweep import layout
from nightrig.simulator.sweep.replays.answers import Outcome, Results
from nightrig.simulator.sweep.replays.definition import Combination, ReplayCase
from nightrig.simulator.sweep.replays.runs import REPLAY_VERSION
from nightrig.simulator.sweep.seeds import RECORDED

_WAITS = ("mean", "p50", "p90", "p95", "p99", "max")
_COLUMNS = pa.schema(
    {"cluster": pa.string(), "queues": pa.string(), "arrival_rate": pa.float64(), "policy": pa.string()}
    | dict.fromkeys(("seed", "change", "nodes", "gpus", "jobs", "never_fit"), pa.int64())
    | dict.fromkeys(("meets_target", "fewest"), pa.bool_())
    | dict.fromkeys((f"wait_{name}" for name in (*_WAITS, *CAUSES)), pa.float64())
    | {"gpu_use": pa.float64(), "preemptions": pa.int64(), "lost_gpu_hours": pa.float64()}
)


def render(results: Results, target: float) -> dict[str, bytes]:
    fewest: dict[tuple[Combination, int], ReplayCase] = {}
    rows = []
    for case in sorted(results):
        meets = results[case].meets(target)
        is_fewest = meets and fewest.setdefault((case.combination, case.seed), case) == case
        rows.append(_row(case, results[case], [meets, is_fewest]))
    metadata = {"nightrig.format": "1", "nightrig.engine": REPLAY_VERSION, "nightrig.target": str(target)}
    sink = io.BytesIO()
    table = pa.table(list(map(list, zip(*rows, strict=True))), schema=_COLUMNS.with_metadata(metadata))
    pq.write_table(table, sink, compression="zstd")
    return {layout.REPLAYS_CSV: files.as_csv(_COLUMNS.names, rows), layout.REPLAYS_PARQUET: sink.getvalue()}


def _row(case: ReplayCase, outcome: Outcome, verdicts: list[bool]) -> list[object]:
    seed = None if case.seed == RECORDED else case.seed
    return [
        *case.combination,
        *(seed, case.change, outcome.nodes, outcome.gpus, outcome.jobs, outcome.never_run),
        *verdicts,
        *(outcome.wait[name] for name in _WAITS),
        *(outcome.wait_by_cause[cause] for cause in CAUSES),
        *(round(outcome.gpu_use, 3), outcome.preemptions, outcome.lost_gpu_hours),
    ]
