"""A replay's report: how long jobs waited and why, and use and backlog over time."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from nightrig.reports import html
from nightrig.reports.exhibits import Exhibit, Link, Links, Mark, Plot, Series, Table
from nightrig.simulator.queueing.jobs import Labels
from nightrig.simulator.queueing.queues import Queues
from nightrig.simulator.queueing.result import CAUSES, HOUR, PERCENTILES, Replay, split, statistics

JOBS_CSV, JOBS_PARQUET, TIMELINE = "jobs.csv", "jobs.parquet", "timeline.parquet"
SUMMARY, PAGE = "summary.json", "report.html"

_Groups = Iterable[tuple[str, Mapping[str, Any]]]
_UNITS = (("days", "d", 24 * HOUR), ("hours", "h", HOUR), ("minutes", "min", 60), ("seconds", "s", 1))
_SIZES = ("No GPU", "Under 1 GPU", "1 GPU", "Up to 4 GPUs", "Up to 8 GPUs", "Up to 32 GPUs", "Over 32 GPUs")
_LARGEST_OF_SIZE = (0, 0.9995, 1, 4, 8, 32)
_MAX_QUEUES = 100
_MEANINGS = {
    "quota": "not yet admitted, or in a run that was later preempted",
    "capacity": "admitted, but its nodes had too little free in total",
    "fragmentation": "admitted, and enough was free in total, but not where its pods would fit",
}
_FILES = {
    JOBS_CSV: "each job's start, end and wait, and where and why it waited",
    JOBS_PARQUET: "the same table",
    TIMELINE: "use and backlog over time",
    SUMMARY: "the figures of this page, by queue",
}


def render(result: Replay, subtitle: str, notices: Iterable[Table] = ()) -> str:
    summary = result.summary
    sizes = Labels(list(_SIZES), np.searchsorted(_LARGEST_OF_SIZE, result.jobs["gpus"].to_numpy()))
    by_size = [(name, statistics(jobs)) for name, jobs in split(result.jobs, sizes)]
    exhibits: list[Exhibit] = [
        _overview(summary),
        *notices,
        *headline_tables(result),
        _waits("Waiting by job size", "All its pods together", by_size),
        *_plots(result),
        _preemptions(summary),
        Links(
            title="Files", links=[Link(text=name, description=text, href=f"./{name}") for name, text in _FILES.items()]
        ),
    ]
    return html.render("page.html", title="Replay", subtitle=f"{describe(summary)}; {subtitle}", exhibits=exhibits)


def describe(summary: Mapping[str, Any]) -> str:
    counts = [
        f"{summary[key]:,} {noun}{'s' * (summary[key] != 1)}"
        for key, noun in (("jobs", "job"), ("nodes", "node"), ("gpus", "GPU"))
    ]
    return "{} on {} with {}".format(*counts)


def headline_tables(result: Replay) -> list[Table]:
    """Return the waits by queue and their causes, and the jobs that can never fit if there are any."""
    tables = [_waits("Waiting by queue", "Queue", _by_queue(result.summary)), _causes(result.summary)]
    return [_never_fitting(result), *tables] if result.summary["never_fit"] else tables


def unmodelled_tables(files: Mapping[str, Queues]) -> list[Table]:
    """Return a table of what these queues, by name, set and a replay ignores, if there is anything."""
    rows: list[list[str | int | float]] = [[name, text] for name, queues in files.items() for text in queues.unmodelled]
    note = "Kueue takes these into account, so real waits may differ."
    return [Table(title="Not modelled", columns=["Queues", "Warning"], rows=rows, note=note)] if rows else []


def format_time(seconds: float | None) -> str:
    """Return a length of time in the largest unit of which it has at least two."""
    if not seconds:
        return "-" if seconds is None else "0"
    _, symbol, length = time_unit(seconds, 2)
    amount = seconds / length
    return f"{amount:,.0f} {symbol}" if amount >= 100 else f"{amount:.3g} {symbol}"


def time_unit(seconds: float, least: int) -> tuple[str, str, int]:
    """Return the name, symbol and seconds of the largest unit of which this time has at least so many."""
    return next((unit for unit in _UNITS if seconds >= least * unit[2]), _UNITS[-1])


def _percent(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def _by_queue(summary: Mapping[str, Any]) -> _Groups:
    largest = sorted(summary["queues"], key=lambda name: -summary["queues"][name]["jobs"])[:_MAX_QUEUES]
    queues = [(name or "(none)", summary["queues"][name]) for name in sorted(largest)]
    if list(summary["queues"]) == [""]:
        queues = []
    return queues if len(queues) == 1 else [*queues, ("All jobs", summary)]


def _overview(summary: Mapping[str, Any]) -> Table:
    figures = {
        "Jobs that waited": _percent(summary["waited"], summary["jobs"] - summary["never_fit"]),
        "95th percentile of waiting": format_time(summary["wait"]["p95"]),
        "Mean GPU use": f"{summary['gpu_use']:.1f}%",
        "Most GPUs in use": f"{summary['peak_gpus']:,.6g} of {summary['gpus']:,}",
        "GPU-hours lost to preemption": f"{summary['lost_gpu_hours']:,.1f}",
        "First arrival to last end": format_time(summary["span"]),
    }
    note = f"The mean includes the {format_time(summary['span'] - summary['last_arrival'])} after the last arrival."
    note = note if summary["span"] > summary["last_arrival"] else ""
    return Table(title="Overview", columns=list(figures), rows=[list(figures.values())], note=note)


def _waits(title: str, heading: str, groups: _Groups) -> Table:
    rows: list[list[str | int | float]] = []
    for name, group in groups:
        ran, causes = group["jobs"] - group["never_fit"], group["wait_by_cause"]
        times = [format_time(time) for time in group["wait"].values()]
        main = max(causes, key=causes.get) if group["waited"] else "-"
        rows.append([name, f"{ran:,}", _percent(group["waited"], ran), *times, main])
    return Table(
        title=title,
        columns=[heading, "Jobs", "Waited", "Mean", *(f"p{each}" for each in PERCENTILES), "Longest", "Main cause"],
        rows=rows,
        note="A wait runs from a job's creation to the start of the run that finished it.",
    )


def _causes(summary: Mapping[str, Any]) -> Table:
    causes = summary["wait_by_cause"]
    whole = sum(causes.values())
    note = ""
    if summary["behind_head"] or summary["lost"]:
        behind, lost = (_percent(summary[key], whole) for key in ("behind_head", "lost"))
        note = f"Quota includes time behind a StrictFIFO head ({behind} of all waiting) and in preempted runs ({lost})."
    return Table(
        title="Why jobs waited",
        columns=["Cause", "Share", "Job-hours", "Meaning"],
        rows=[[name, _percent(causes[name], whole), f"{causes[name] / HOUR:,.1f}", _MEANINGS[name]] for name in CAUSES],
        note=note,
    )


def _preemptions(summary: Mapping[str, Any]) -> Table:
    return Table(
        title="Lost to preemption",
        columns=["Queue", "Preemptions", "GPU-hours lost"],
        rows=[
            [name, f"{each['preemptions']:,}", f"{each['lost_gpu_hours']:,.1f}"] for name, each in _by_queue(summary)
        ],
        note=f"A preempted job starts again from nothing. Finished runs took {summary['gpu_hours']:,.1f} GPU-hours.",
    )


def _never_fitting(result: Replay) -> Table:
    stuck = result.jobs.select(["reason", "name"]).filter(pc.is_null(result.jobs["wait"]))
    groups = stuck.group_by("reason", use_threads=False).aggregate([("name", "count"), ("name", "first")]).to_pylist()
    return Table(
        title="Jobs that can never fit",
        columns=["Reason", "Jobs", "The first"],
        rows=[[group["reason"], f"{group['name_count']:,}", group["name_first"]] for group in groups],
        note="They block nothing, and are left out of all waits.",
    )


def _plots(result: Replay) -> list[Plot]:
    timeline, summary = result.timeline, result.summary
    if not len(timeline):
        return []
    unit, _, length = time_unit(summary["span"], 4)
    starts = timeline["time"].to_numpy()
    edges = np.append(starts, summary["span"]) / length

    marks = [Mark(x=summary["last_arrival"] / length, label="last arrival")]

    def steps(name: str, column: str) -> Series:
        values = timeline[column].to_numpy().round(3)
        return Series(name=name, x=edges.repeat(2)[1:-1].round(5).tolist(), y=values.repeat(2).tolist())

    def plot(title: str, y_label: str, *series: Series) -> Plot:
        note = f"Means over {format_time(edges[1] * length)}."
        x_label = f"{unit.capitalize()} since the first arrival"
        return Plot(title=title, x_label=x_label, y_label=y_label, series=list(series), marks=marks, note=note)

    cluster = Series(name="in the cluster", x=[0, edges[-1]], y=[summary["gpus"]] * 2)
    use = (
        plot("Use", "GPUs", steps("in use", "gpus"), cluster)
        if summary["gpu_hours"]
        else plot("Use", "CPUs", steps("in use", "cpus"))
    )
    waiting = (steps("for admission", "waiting_for_admission"), steps("for nodes", "waiting_for_nodes"))
    return [use, plot("Backlog", "Jobs waiting", *waiting)]
