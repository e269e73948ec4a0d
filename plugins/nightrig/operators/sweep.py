"""The tasks of `simulator_sweep`. Results go through storage; XCom carries which runs to do, and a summary."""

import math
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset

from nightrig import paths
from nightrig.operators.base import StepOperator
from nightrig.reports.exhibits import Text
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run

if TYPE_CHECKING:  # The simulator is imported by the tasks, so that parsing the DAG does not pay for it.
    from nightrig.simulator.sweep.definition import Case, Sweep

CURVES = Asset(name="simulator_curves", uri="nightrig://simulator/curves")

_FIRST_SEED = 42
_BATCH_RUNS = 100  # About as long as a task takes to start. The largest sweep stays under Airflow's 1,024 tasks.


class PlanSweepOperator(StepOperator):
    """Check the sweep's input, and return its batches."""

    def validate(self, run: Run) -> None:
        _read_cases(run, [])

    def perform(self, attempt: Attempt) -> list[dict[str, int]]:
        from nightrig.simulator.sweep import runs

        sweep, cases = _cases_of(attempt)
        runs.Runner(sweep, cases)
        count = math.ceil(len(cases) / _BATCH_RUNS)
        attempt.step.summary = f"The sweep {sweep.name} has {len(cases):,} runs to do."
        return [{"index": index, "of": count} for index in range(count)]


class SimulateOperator(StepOperator):
    """Compute and store those runs of one batch that are not stored yet."""

    template_fields: Sequence[str] = (*StepOperator.template_fields, "batch")

    def __init__(self, *, batch: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.batch = batch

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

    def perform(self, attempt: Attempt) -> dict[str, str]:
        from nightrig import storage
        from nightrig.simulator.sweep import ledger, report, tables

        sweep, cases = _cases_of(attempt)
        ledger.add(sweep, cases)
        merged = ledger.publish(sweep)
        folder = storage.shown() + ledger.folder(sweep).removeprefix(storage.url())
        references = {"sweep": sweep.name, "table": f"{folder}/{tables.TIDY}", "report": f"{folder}/{report.PAGE}"}
        attempt.context["outlet_events"][CURVES].extra = references
        # A nightly run shows all results, since one seed says little. A manual run shows those that were asked for.
        shown = merged if _nightly_seeds(attempt.context) else {case: merged[case] for case in cases}
        attempt.step.summary = f"{report.describe(sweep, shown)}. Full report: {references['report']}"
        where = f"The tables and the report with every trace are in {folder}: {report.describe(sweep, merged)}."
        attempt.step.exhibits = [*report.excerpt(sweep, shown), Text(title="All results so far", text=where)]
        return references


def _cases_of(attempt: Attempt) -> tuple["Sweep", list["Case"]]:
    return _read_cases(attempt.run, _nightly_seeds(attempt.context))


def _read_cases(run: Run, nightly_seeds: list[int]) -> tuple["Sweep", list["Case"]]:
    """Return the sweep and its runs. Params only name policies, so that they cannot make a task run other code."""
    from nightrig.simulator.sweep import definition

    name = run.params["sweep"].strip()
    file = name if PurePath(name).suffix.lower() in (".yaml", ".yml") else f"{name}.yaml"
    sweep = definition.read(paths.user_file(file, paths.include() / "sweeps"))
    seeds = nightly_seeds or definition.parse_seeds(",".join(_entries(run.params["seeds"])))
    return sweep, sweep.cases(_entries(run.params["policies"]), seeds)


def _nightly_seeds(context: Any) -> list[int]:
    """Return the seed of a scheduled or backfilled run. It counts calendar days, so summer time skips none."""
    if context["dag_run"].run_type not in ("scheduled", "backfill"):
        return []
    dag = context["dag"]
    day, first_day = (time.astimezone(dag.timezone).date() for time in (context["logical_date"], dag.start_date))
    return [_FIRST_SEED + day.toordinal() - first_day.toordinal()]


def _entries(value: object) -> list[str]:
    """Return the items of a list, or of a text with commas or lines."""
    items = value if isinstance(value, list) else re.split(r"[,;\n]", "" if value is None else str(value))
    return [text for item in items if (text := str(item).strip())]
