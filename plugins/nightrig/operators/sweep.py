"""The tasks of `simulator_sweep`. Results go through storage; XCom carries which runs to do, and a summary."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow.sdk import Asset

from nightrig.errors import SetupError
from nightrig.operators import links
from nightrig.operators.base import StepOperator
from nightrig.operators.lifecycle import refusal
from nightrig.reports.exhibits import Link, Links
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run
from nightrig.settings import Settings

if TYPE_CHECKING:  # The simulator is imported by the tasks, so that parsing the DAG does not pay for it.
    from nightrig.simulator.sweep.definition import Case, Sweep

CURVES = Asset(name="simulator_curves", uri="nightrig://simulator/curves")

_BATCH_RUNS = 100  # About as long as a task takes to start. The largest sweep stays under Airflow's 1,024 tasks.


class PlanSweepOperator(StepOperator):
    """Check the sweep's input, and return its batches."""

    def describe(self, params: Mapping[str, Any]) -> str:
        return f"Reads the sweep {params.get('sweep')}, checks its policies and seeds, and splits it into batches."

    def validate(self, run: Run) -> None:
        _read_params(run)

    def perform(self, attempt: Attempt) -> list[dict[str, int]]:
        from nightrig.simulator.sweep import definition, params, runs

        try:
            seeds_of_night = _nightly_seeds(attempt.context)
        except SetupError:  # The date is before the first night.
            attempt.step.is_refusal = True
            raise
        try:
            sweep, cases = params.read(attempt.run.params, seeds_of_night)
        except SetupError:
            attempt.step.is_refusal = refusal.passes_with_defaults(attempt.run, _read_params)
            raise
        runs.Runner(sweep, cases)
        count = math.ceil(len(cases) / _BATCH_RUNS)
        seeds = definition.name_seeds(case.seed for case in cases)
        attempt.step.summary = f"The sweep {sweep.name} has {len(cases):,} runs to do, with {seeds}."
        return [{"index": index, "of": count} for index in range(count)]


class SimulateOperator(StepOperator):
    """Compute and store those runs of one batch that are not stored yet."""

    template_fields: Sequence[str] = (*StepOperator.template_fields, "batch")

    def __init__(self, *, batch: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.batch = batch

    def describe(self, params: Mapping[str, Any]) -> str:
        return f"Simulates and stores one batch of the sweep {params.get('sweep')}, apart from runs that are stored."

    def perform(self, attempt: Attempt) -> None:
        from nightrig.simulator.sweep import runs

        sweep, cases = _cases_of(attempt)
        start, end = (
            len(cases) * index // self.batch["of"] for index in (self.batch["index"], self.batch["index"] + 1)
        )
        computed = [run.computed for run in runs.Runner(sweep, cases[start:end]).run()]
        attempt.step.subject = f"runs {start + 1} to {end}"
        attempt.step.summary = f"{sum(computed):,} computed and {computed.count(False):,} reused."


class MergeSweepOperator(StepOperator):
    """Add the runs to the sweep's tables and report."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"outlets": [CURVES], **kwargs})

    def describe(self, params: Mapping[str, Any]) -> str:
        return f"Adds the runs to the tables, the ranking and the report of the sweep {params.get('sweep')}."

    def perform(self, attempt: Attempt) -> dict[str, str]:
        from nightrig import storage
        from nightrig.simulator.sweep import definition, layout, ledger, report

        sweep, cases = _cases_of(attempt)
        ledger.add(sweep, cases)
        merged = ledger.publish(sweep)
        folder = storage.shown() + ledger.folder(sweep).removeprefix(storage.url())
        references = {"sweep": sweep.name, "table": f"{folder}/{layout.TIDY}", "report": f"{folder}/{layout.PAGE}"}
        attempt.context["outlet_events"][CURVES].extra = references
        # A nightly run shows all results, since one seed says little. A manual run shows those that were asked for.
        tonight = _nightly_seeds(attempt.context)
        shown = merged if tonight else {case: merged[case] for case in cases}
        added = f"Added {definition.name_seeds(tonight)}, which makes " if tonight else ""
        attempt.step.summary = f"{added}{report.describe(sweep, shown)}. Full report: {references['report']}"
        files = Links(
            title="All results so far",
            links=_file_links(sweep.name, is_under_nightrig_run=attempt.run.scenario.background is not None),
            note=f"{report.describe(sweep, merged)}, as of this run; later runs add to them. They are in {folder}.",
        )
        attempt.step.exhibits = [*report.excerpt(sweep, shown), files]
        return references


def _file_links(sweep_name: str, *, is_under_nightrig_run: bool) -> list[Link]:
    """Return links to the sweep's report and tables: on this machine's disk, or else through Airflow."""
    from nightrig.simulator.sweep import layout, report

    served = f"{links.airflow_root()}{links.PREFIX}/sweeps/{quote(sweep_name, safe='')}"
    folder = _local_folder(sweep_name).as_uri() if is_under_nightrig_run else served
    contents = "every trace's curves, and why pods failed"
    found = [Link(text="Full report", description=contents, href=f"{folder}/{layout.PAGE}")]
    return found + report.table_links(folder)


def _local_folder(sweep_name: str) -> Path:
    """Return a folder on this machine with the sweep's files. A browser cannot open a bucket, so those are copied."""
    from nightrig import storage
    from nightrig.simulator import files
    from nightrig.simulator.sweep import layout

    stored = layout.folder(sweep_name)
    if storage.is_local():
        return Path(stored.removeprefix("file://")).expanduser().absolute()
    copy = Settings().home / "sweeps" / sweep_name
    with storage.translate_errors():
        files.write(str(copy), {name: storage.read(f"{stored}/{name}") for name in layout.FILES})
    return copy


def _read_params(run: Run) -> None:
    from nightrig.simulator.sweep import params

    params.read(run.params, [])


def _cases_of(attempt: Attempt) -> tuple["Sweep", list["Case"]]:
    from nightrig.simulator.sweep import params

    return params.read(attempt.run.params, _nightly_seeds(attempt.context))


def _nightly_seeds(context: Any) -> list[int]:
    """Return the seed of a scheduled or backfilled run, and none for a manual one."""
    from nightrig.simulator.sweep import params

    if context["dag_run"].run_type not in ("scheduled", "backfill"):
        return []
    dag = context["dag"]
    day, first_day = (time.astimezone(dag.timezone).date() for time in (context["logical_date"], dag.start_date))
    return [params.seed_of_night(day, first_day)]
