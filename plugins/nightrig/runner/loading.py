"""Load a DAG file and vet its scenarios, with errors that name the line in place of a traceback."""

import importlib.util
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from airflow.sdk import DAG

from nightrig.errors import NightrigError, SetupError
from nightrig.operators import connection, outline, preflight, scenario_params
from nightrig.operators.run import Run
from nightrig.profiles import choosing
from nightrig.profiles.model import Profile
from nightrig.runner.messages import Plan


def scenarios_in(file: Path, profile: Profile | None = None) -> list[DAG]:
    """Under that profile alone, also when Airflow reads the file again in this process."""
    choosing.use_only(profile or Profile())
    sys.path.append(str(file.parent))
    spec = importlib.util.spec_from_file_location(f"unusual_prefix_{file.stem}", file)  # As Airflow names it.
    if spec is None or spec.loader is None:
        raise SetupError(f"{file} is not a Python file. Give a DAG id, or a file that ends in .py.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    outline.declared.clear()
    try:
        spec.loader.exec_module(module)
    except SyntaxError as error:
        raise SetupError(f"{error.filename}:{error.lineno}: not valid Python: {error.msg}. Correct it.") from None
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        said = str(error) if isinstance(error, NightrigError) else f"{type(error).__name__}: {error}"
        raise SetupError(f"{file}:{lines[-1] if lines else 1}: {said}") from None
    if not outline.declared:
        raise SetupError(f"{file} builds no scenario. Decorate a function with @scenario(...), and call it at the end.")
    return list(outline.declared.values())


def plan(dag: DAG, conf: Mapping[str, Any]) -> Plan:
    declared = outline.of(dag) or outline.Outline()
    planned = Plan(dag_id=dag.dag_id, checks=dict(declared.checks), params=list(dag.params))
    try:
        run = Run(dag, "plan", resolved_params(dag, conf))
        planned.kinds = preflight.vet_offline(run)
        planned.uses_default_connection = declared.cluster and run.conn_id == connection.DEFAULT_ID
    except SetupError as error:
        planned.problem = str(error)
    return planned


def resolved_params(dag: DAG, conf: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name in dag.params:
        param = dag.params.get_param(name)
        if name not in conf and not param.has_value and "null" not in param.schema.get("type", "null"):
            raise SetupError(f"The param {name} has no default. Give it with --conf.")
        values[name] = conf.get(name, param.value if param.has_value else None)
        if problem := scenario_params.problem_with(param, values[name]):
            raise SetupError(f"--conf: {name}: {problem}")
    return values
