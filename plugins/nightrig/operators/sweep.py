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
    from nightrig.simulator.sweep.replays.definition import ReplayCase, ReplaySweep

CURVES = Asset(name="simulator_curves", uri="nightrig://simulator/curves")

_BATCH_RUNS = 100  # About as long as a task takes to start. The largest sweep stays under Airflow's 1,024 tasks.


class PlanSweepOperator(StepOperator):
    """Check the sweep's input, and return its batches."""

    def describe(self, params: Mapping[str, Any]) -> str:
        return f"Reads the sweep {params.get('sweep')}, checks its policies and seeds, and splits it into batches."

    def validate(self, run: Run) -> None:
        _read_params(run)

    def perform(self, attempt: Attempt) -> list[dict[str, int]]:
        from nightrig.simulator.sweep import kinds, params, seeds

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
        kinds.of(sweep).runner(sweep, cases)
        count = math.ceil(len(cases) / _BATCH_RUNS)
        used = {case.seed for case in cases} - {seeds.RECORDED}
        given = seeds.name_seeds(used) if used else "the jobs as recorded"
        attempt.step.summary = f"The sweep {sweep.name} has {len(cases):,} runs to do, with {given}."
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
        from nightrig.simulator.sweep import kinds

        sweep, cases = _cases_of(attempt)
        start, end = (
            len(cases) * index // self.batch["of"] for index in (self.batch["index"], self.batch["index"] + 1)
        )
        computed = [run.computed for run in kinds.of(sweep).runner(sweep, cases[start:end]).run()]
        attempt.step.subject = f"runs {start + 1} to {end}"
        attempt.step.summary = f"{sum(computed):,} computed and {computed.count(False):,} reused."


class MergeSweepOperator(StepOperator):
    """Add the runs to the sweep's tables and report."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"outlets": [CURVES], **kwargs})

    def describe(self, params: Mapping[str, Any]) -> str:
        return f"Adds the runs to the tables and the report of the sweep {params.get('sweep')}."

    def perform(self, attempt: Attempt) -> dict[str, str]:
        from nightrig import storage
        from nightrig.simulator.sweep import kinds, layout, ledger, seeds

        sweep, cases = _cases_of(attempt)
        kind = kinds.of(sweep)
        report = kind.report
        ledger.add(sweep, cases)
        merged = ledger.publish(sweep)
        folder = storage.shown() + ledger.folder(sweep).removeprefix(storage.url())
        references = {"sweep": sweep.name, "table": f"{folder}/{kind.parquet}", "report": f"{folder}/{layout.PAGE}"}
        attempt.context["outlet_events"][CURVES].extra = references
        # A nightly run shows all results, since one seed says little. A manual run shows those that were asked for.
        tonight = _nightly_seeds(attempt.context)
        shown = merged if tonight else {case: merged[case] for case in cases}
        added = f"Added {seeds.name_seeds(tonight)}, which makes " if tonight else ""
        attempt.step.summary = f"{added}{report.describe(sweep, shown)}. Full report: {references['report']}"
        files = Links(
            title="All results so far",
            links=_file_links(sweep, is_under_nightrig_run=attempt.run.scenario.background is not None),
            note=f"{report.describe(sweep, merged)}, as of this run; later runs add to them. They are in {folder}.",
        )
        attempt.step.exhibits = [*report.excerpt(sweep, shown), files]
        return references


def _file_links(sweep: "Sweep | ReplaySweep", *, is_under_nightrig_run: bool) -> list[Link]:
    """Return links to the sweep's report and tables: on this machine's disk, or else through Airflow."""
    from nightrig.simulator.sweep import kinds, layout

    report = kinds.of(sweep).report
    names = [layout.PAGE, *(link.text for link in report.table_links("."))]
    served = f"{links.airflow_root()}{links.PREFIX}/sweeps/{quote(sweep.name, safe='')}"
    folder = _local_folder(sweep.name, names).as_uri() if is_under_nightrig_run else served
    found = [Link(text="Full report", description=report.CONTENTS, href=f"{folder}/{layout.PAGE}")]
    return found + report.table_links(folder)


def _local_folder(sweep_name: str, file_names: Sequence[str]) -> Path:
    """Return a folder on this machine with the sweep's files. A browser cannot open a bucket, so those are copied."""
    from nightrig import storage
    from nightrig.simulator import files
    from nightrig.simulator.sweep import layout

    stored = layout.folder(sweep_name)
    if storage.is_local():
        return Path(stored.removeprefix("file://")).expanduser().absolute()
    copy = Settings().home / "sweeps" / sweep_name
    with storage.translate_errors():
        files.write(str(copy), {name: storage.read(f"{stored}/{name}") for name in file_names})
    return copy


def _read_params(run: Run) -> None:
    from nightrig.simulator.sweep import params

    params.read(run.params, [])


def _cases_of(attempt: Attempt) -> tuple["Sweep | ReplaySweep", Sequence["Case | ReplayCase"]]:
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
