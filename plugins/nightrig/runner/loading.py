"""Load a DAG file and vet its scenarios, with errors that name the line in place of a traceback."""

import importlib.util
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from airflow.sdk import DAG

from nightrig.authoring import scenario_params
from nightrig.errors import SetupError
from nightrig.preflight import validation
from nightrig.profiles import choosing
from nightrig.profiles.model import Profile
from nightrig.runner import import_errors
from nightrig.runner.messages import Plan
from nightrig.runtime import connection, scenario_spec
from nightrig.runtime.run import Run

_added_folders: list[Path] = []


def scenarios_in(file: Path, profile: Profile | None = None) -> list[DAG]:
    """Under that profile alone, also when Airflow reads the file again in this process."""
    choosing.use_only(profile or Profile())
    _import_from(file.parent)
    spec = importlib.util.spec_from_file_location(f"unusual_prefix_{file.stem}", file)  # As Airflow names it.
    if spec is None or spec.loader is None:
        raise SetupError(f"{file} is not a Python file. Give a DAG id, or a file that ends in .py.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    scenario_spec.declared.clear()
    try:
        spec.loader.exec_module(module)
        for dag in scenario_spec.declared.values():  # As Airflow does when it imports a file.
            dag.fileloc = str(file)
            dag.validate()
            dag.check_cycle()
    except (Exception, SystemExit) as error:
        raise SetupError(import_errors.describe(file, error)) from None
    if not scenario_spec.declared:
        raise SetupError(f"{file} builds no scenario. Decorate a function with @scenario(...), and call it at the end.")
    return list(scenario_spec.declared.values())


def _import_from(folder: Path) -> None:
    """Make the modules in `folder` importable, in place of their namesakes beside a file that was loaded earlier."""
    if str(folder) in sys.path and folder not in _added_folders:
        return
    sys.path[:] = [each for each in sys.path if Path(each) not in _added_folders]
    if folder not in _added_folders[:1]:
        for name in [each.name for each in pkgutil.iter_modules([str(folder)]) if _is_from_added_folder(each.name)]:
            for loaded in [each for each in sys.modules if each.partition(".")[0] == name]:
                del sys.modules[loaded]
    _added_folders[:] = dict.fromkeys([folder, *_added_folders])
    sys.path.extend(map(str, _added_folders))


def _is_from_added_folder(name: str) -> bool:
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    return (file.parent.parent if file.stem == "__init__" else file.parent) in _added_folders


def plan(dag: DAG, conf: Mapping[str, Any]) -> Plan:
    declared = scenario_spec.of(dag) or scenario_spec.ScenarioSpec()
    planned = Plan(dag_id=dag.dag_id, checks=dict(declared.checks), params=list(dag.params))
    try:
        run = Run(dag, "plan", resolved_params(dag, conf))
        planned.kinds = validation.validate_offline(run)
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
        if problem := scenario_params.validation_error(param, values[name]):
            raise SetupError(f"--conf: {name}: {problem}")
    return values
