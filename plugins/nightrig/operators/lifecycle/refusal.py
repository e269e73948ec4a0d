"""Tell a mistake in a run's params from a fault of the platform, so that it does not turn the history red."""

import difflib
from collections.abc import Callable, Collection
from typing import Any

from nightrig.errors import SetupError
from nightrig.runtime import param_formats, selection
from nightrig.runtime.run import Run

_MISTYPED = 0.8  # How alike two names must be.


def validate_names(run: Run) -> None:
    """Refuse a misspelled param, which Airflow would ignore. Other keys of a run's conf may be meant for a task."""
    declared = {name for each in (run.dag, *run.dag.tasks) for name in each.params}
    for name in sorted(run.params.keys() - declared):
        if close := difflib.get_close_matches(name.lower(), declared, n=1, cutoff=_MISTYPED):
            raise SetupError(f"There is no param {name!r}. Did you mean {close[0]!r}?")
    selection.chosen_checks(run.dag, run.params)


def format_problems(run: Run) -> dict[str, str]:
    """Return by name what is wrong with the params whose formats Airflow leaves to us."""
    schemas = {name: run.dag.params.get_param(name).schema for name in run.dag.params}
    problems = {name: param_formats.problem(schema, run.params.get(name)) for name, schema in schemas.items()}
    return {name: problem for name, problem in problems.items() if problem}


def changed_params(run: Run) -> dict[str, Any]:
    """Return the default of each param to which the run gives another value."""
    params = {name: run.dag.params.get_param(name) for name in run.dag.params}
    defaults = {
        name: each.value if each.has_value else None
        for name, each in params.items()
        if each.has_value or "null" in each.schema.get("type", "null")
    }
    return {name: value for name, value in defaults.items() if run.params.get(name) != value}


def passes_with_defaults(run: Run, has_problems: Callable[[Run], object], keep: Collection[str] = ()) -> bool:
    """Return whether a validation that has failed passes once the params, apart from `keep`, have their defaults."""
    if not (defaults := {name: value for name, value in changed_params(run).items() if name not in keep}):
        return False
    try:
        return not has_problems(Run(run.dag, run.owner.run_id, run.params | defaults, run.started))
    except Exception:  # It calls the author's functions, and the first error is the one to report.
        return False
