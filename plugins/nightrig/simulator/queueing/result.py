"""The result of a replay: a row for each job, use and backlog over time, and a summary."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrig.simulator.engine.encoding import Cluster
from nightrig.simulator.engine.records import Array
from nightrig.simulator.model import WHOLE_GPU
from nightrig.simulator.queueing.encoding import NEVER_FITS
from nightrig.simulator.queueing.engine import timeline
from nightrig.simulator.queueing.engine.records import CPU, GPU, NONE, PODS, RESOURCES
from nightrig.simulator.queueing.engine.timeline import Timeline
from nightrig.simulator.queueing.jobs import SECOND, Jobs, Labels

CAUSES = ("quota", "capacity", "fragmentation")
PERCENTILES = (50, 90, 95, 99)
HOUR = 3600
_BATCH = 50_000


class Outcome(NamedTuple):
    """What the engine leaves. The first four are by row of the file, and `rows` are those of `records`."""

    arrivals: Array
    queues: Labels
    priorities: Array
    never_fits: Array
    rows: Array
    records: Array
    strict: Array  # By queue.
    flavors: list[str]
    pod_nodes: Array
    history: Timeline


@dataclass(frozen=True)
class Replay:
    """`jobs` and `timeline` are Arrow tables, and `summary` is plain JSON. docs/replay.md lists their fields."""

    jobs: pa.Table
    timeline: pa.Table
    summary: dict[str, Any]


def collect(jobs: Jobs, cluster: Cluster, outcome: Outcome) -> Replay:
    table, records = _job_table(jobs, cluster, outcome), outcome.records
    pa.default_memory_pool().release_unused()
    span = int((records["start"] + records["duration"]).max(initial=0))
    history, gpus = outcome.history, records["size"][:, GPU] * (records["size"][:, PODS] / WHOLE_GPU)
    used = history.sums[:, timeline.GPUS].sum() / WHOLE_GPU
    summary = {
        "nodes": len(cluster.nodes),
        "gpus": cluster.gpus,
        **statistics(table),
        "last_arrival": int(records["arrival"].max(initial=0)) / SECOND,
        "span": span / SECOND,
        "gpu_use": float(100 * used / (cluster.gpus * span)) if cluster.gpus and span else 0.0,
        "peak_gpus": int(history.peaks[timeline.GPUS]) / WHOLE_GPU,
        "gpu_hours": float((gpus * records["duration"]).sum()) / SECOND / HOUR,
        "queues": {name: statistics(rows) for name, rows in split(table, outcome.queues)},
    }
    return Replay(table, _timeline_table(history, span), summary)


def split(table: pa.Table, labels: Labels) -> Iterator[tuple[str, pa.Table]]:
    """Yield each label that some jobs have, with the columns of theirs that `statistics` reads."""
    columns = table.select(
        ["wait", *(f"wait_{cause}" for cause in CAUSES), "behind_head", "lost", "gpus", "preemptions"]
    )
    order = np.argsort(labels.codes, kind="stable")
    bounds = np.searchsorted(labels.codes[order], np.arange(len(labels.values) + 1))
    for name, start, end in zip(labels.values, bounds[:-1], bounds[1:], strict=True):
        if end > start:
            yield name, columns.take(order[start:end])


def statistics(jobs: pa.Table) -> dict[str, Any]:
    """Return the counts and waits of some jobs. Waits are in seconds, and None if no job ran."""
    waits = jobs["wait"].drop_null().to_numpy()
    names = ["mean", *(f"p{percentile}" for percentile in PERCENTILES), "max"]
    values = [waits.mean(), *np.percentile(waits, PERCENTILES), waits.max()] if len(waits) else []
    return {
        "jobs": len(jobs),
        "never_fit": len(jobs) - len(waits),
        "waited": int(np.count_nonzero(waits)),
        "wait": dict.fromkeys(names)
        | {name: round(float(value), 6) for name, value in zip(names, values, strict=False)},
        "wait_by_cause": {cause: _sum(jobs[f"wait_{cause}"]) for cause in CAUSES},
        "behind_head": _sum(jobs["behind_head"]),
        "lost": _sum(jobs["lost"]),
        "preemptions": int(_sum(jobs["preemptions"])),
        "lost_gpu_hours": _sum(pc.divide(pc.multiply(jobs["lost"], jobs["gpus"]), float(HOUR))),
    }


def _sum(column: pa.ChunkedArray) -> float:
    return round(float(pc.sum(column, min_count=0).as_py()), 6)


def _job_table(jobs: Jobs, cluster: Cluster, outcome: Outcome) -> pa.Table:
    """Return a row for each job. It is built in batches, which keeps the peak of memory low."""
    count = len(outcome.records)
    numbers = np.full(len(jobs.names), count)  # By row. A job that never fits gets the empty list below.
    numbers[outcome.rows] = np.arange(count)
    offsets = np.append(outcome.records["first_pod"], [len(outcome.pod_nodes)] * 2)
    node_lists = pa.LargeListArray.from_arrays(offsets, outcome.pod_nodes)
    names, batches = pa.array([node.name for node in cluster.nodes], pa.large_string()), []
    for start in range(0, len(numbers), _BATCH):
        rows = slice(start, start + _BATCH)
        own = node_lists.take(numbers[rows])
        named = pa.LargeListArray.from_arrays(own.offsets, names.take(own.values))
        nodes = pc.binary_join(named, pa.scalar("|", pa.large_string()))
        batches.append(pa.table(_job_columns(jobs, outcome, rows, numbers[rows]) | {"nodes": nodes}))
    return pa.concat_tables(batches)


def _job_columns(jobs: Jobs, outcome: Outcome, rows: slice, numbers: Array) -> dict[str, Any]:
    never_fits, origin = outcome.never_fits[rows], int(jobs.arrivals.min())
    stuck, records = never_fits != NONE, np.zeros(len(numbers), outcome.records.dtype)
    records["columns"] = NONE
    records[~stuck] = outcome.records.take(numbers[~stuck])

    def seconds(times: Array) -> pa.Array:
        return pa.array(times / SECOND, mask=stuck)

    def clock(times: Array, mask: Array | None) -> pa.Array:
        if jobs.dated:
            return pa.array(times + origin, pa.timestamp("us", "UTC"), mask=mask)
        return pa.array((times + origin) / SECOND, mask=mask)

    wait, for_nodes, lost = records["start"] - records["arrival"], records["for_nodes"], records["lost"]
    causes = [wait - for_nodes, for_nodes - records["fragmented"], records["fragmented"]]
    largest, columns = np.where(wait > 0, np.argmax(causes, axis=0), NONE), records["columns"]
    return {
        "name": jobs.names[rows],
        "start": clock(records["start"], stuck),
        "end": clock(records["start"] + records["duration"], stuck),
        "wait": seconds(wait),
        "preemptions": records["preemptions"].astype(np.int64),
        "status": _text(["finished", "never fits"], stuck),
        "queue": _text(outcome.queues.values, outcome.queues.codes[rows]),
        "waited_for": _text(["admission", "nodes", "nodes"], largest),
        "reason": _text([*CAUSES, *NEVER_FITS], np.where(stuck, len(CAUSES) + never_fits, largest)),
        **{f"wait_{cause}": seconds(times) for cause, times in zip(CAUSES, causes, strict=True)},
        "behind_head": seconds((causes[0] - lost - records["at_head"]) * outcome.strict[records["queue"]]),
        "lost": seconds(lost),
        "creation_time": clock(outcome.arrivals[rows], None),
        "priority": outcome.priorities[rows],
        "gpus": jobs.sizes[rows, GPU] * jobs.sizes[rows, PODS].astype(float) / WHOLE_GPU,
        "flavor": _text(
            outcome.flavors, np.where(columns[:, GPU] == NONE, columns[:, CPU], columns[:, GPU]) // RESOURCES
        ),
    }


def _text(values: list[str], codes: Array) -> pa.Array:
    """Return the values at these indices, and an empty text for NONE."""
    return pa.array(["", *values], pa.large_string()).take(codes.astype(np.int32) + 1)


def _timeline_table(history: Timeline, span: int) -> pa.Table:
    starts = np.arange(0, span, history.spacing[0])
    means = history.sums[: len(starts)] / np.diff(starts, append=span)[:, None] if span else history.sums[:0]
    return pa.table(
        {
            "time": starts / SECOND,
            "gpus": means[:, timeline.GPUS] / WHOLE_GPU,
            "cpus": means[:, timeline.CPUS] / 1000,
            "waiting_for_admission": means[:, timeline.QUEUED],
            "waiting_for_nodes": means[:, timeline.PENDING],
        }
    )
