"""What differs between the two kinds of sweep, for the command, the DAG's tasks and the ledger."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, Protocol

from nightrig.reports.exhibits import Exhibit, Link, Table, Text
from nightrig.simulator.sweep import layout, report, runs
from nightrig.simulator.sweep.cache import FinishedRun
from nightrig.simulator.sweep.definition import Sweep
from nightrig.simulator.sweep.replays import report as replay_report
from nightrig.simulator.sweep.replays import runs as replay_runs
from nightrig.simulator.sweep.replays.definition import ReplaySweep


class Runner(Protocol):
    def run(self, jobs: int | None = None) -> Iterator[FinishedRun[Any, Any]]: ...


class Report(Protocol):
    """A module that reports on a sweep. `results` are outcomes by case."""

    CONTENTS: str

    def render(self, sweep: Any, results: Any) -> dict[str, bytes]: ...
    def describe(self, sweep: Any, results: Any) -> str: ...
    def headline(self, sweep: Any, results: Any) -> list[Table | Text]: ...
    def excerpt(self, sweep: Any, results: Any) -> list[Exhibit]: ...
    def table_links(self, folder: str) -> list[Link]: ...


class Kind(NamedTuple):
    runner: Callable[[Any, Collection[Any]], Runner]  # Of a sweep and its cases.
    report: Report
    parquet: str  # The name of the table that the DAG's asset points to.


def of(sweep: Sweep | ReplaySweep) -> Kind:
    if isinstance(sweep, ReplaySweep):
        return Kind(replay_runs.Runner, replay_report, layout.REPLAYS_PARQUET)
    return Kind(runs.Runner, report, layout.TIDY)
