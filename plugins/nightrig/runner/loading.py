"""Load a DAG file and validate its scenarios. An error names its file and line, in place of a traceback."""

import importlib.util
import pkgutil
import re
import sys
import sysconfig
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from airflow.sdk import DAG

from nightrig.authoring import scenario_params
from nightrig.compat import execution
from nightrig.errors import NightrigError, SetupError
from nightrig.operators.lifecycle import refusal
from nightrig.preflight import validation
from nightrig.profiles import choosing
from nightrig.redaction import Redactor
from nightrig.runner import check_choice
from nightrig.runner.messages import NEVER_RAN, Plan, RunRequest, Source
from nightrig.runtime import scenario_spec, selection
from nightrig.runtime.run import Run

_FRAME = re.compile(r'^  File "(.+)", line (\d+).*\n(?:    .*\n)*', re.MULTILINE)
_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), str(Path(__file__).parents[1]))


class Loader:
    """Imports DAG files into this process, each with the modules that lie beside it."""

    def __init__(self) -> None:
        self._folders: list[Path] = []  # Those that it added to `sys.path`, the latest first.

    def scenarios(self, source: Source) -> list[DAG]:
        """Return the file's scenarios under its profile."""
        file = source.file
        self._import_from(file.parent)
        spec = importlib.util.spec_from_file_location(execution.DAG_MODULE_PREFIX + file.stem, file)
        if spec is None or spec.loader is None:
            raise SetupError(f"{file} is not a Python file. Give a DAG id, or a file that ends in .py.")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        try:
            with choosing.only(source.profile), scenario_spec.collect() as dags:
                spec.loader.exec_module(module)
            for dag in dags.values():  # As Airflow does when it imports a file.
                dag.fileloc = str(file)
                dag.validate()
                dag.check_cycle()
        except (Exception, SystemExit) as error:
            raise SetupError(_describe_error(file, error)) from None
        if not dags:
            raise SetupError(
                f"{file} builds no scenario. Decorate a function with @scenario(...), and call it at the end."
            )
        return list(dags.values())

    def previews(self, source: Source, conf: Mapping[str, Any]) -> list[Run]:
        """Return a made-up run of each of the file's scenarios, for a command that only inspects them."""
        return [Run(dag, "preview", resolved_params(dag, {**source.conf, **conf})) for dag in self.scenarios(source)]

    def _import_from(self, folder: Path) -> None:
        """Make the modules in `folder` importable, in place of those with their names beside an earlier file."""
        if folder in self._folders[:1] or (str(folder) in sys.path and folder not in self._folders):
            return
        shadowed = {each.name for each in pkgutil.iter_modules([str(folder)]) if self._has_imported(each.name)}
        for name in [each for each in sys.modules if each.partition(".")[0] in shadowed]:
            del sys.modules[name]
        self._folders = list(dict.fromkeys([folder, *self._folders]))
        sys.path[:] = [*(each for each in sys.path if Path(each) not in self._folders), *map(str, self._folders)]

    def _has_imported(self, name: str) -> bool:
        file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        return (file.parent.parent if file.stem == "__init__" else file.parent) in self._folders


def spec_of(dag: DAG) -> scenario_spec.ScenarioSpec:
    return scenario_spec.of(dag) or scenario_spec.ScenarioSpec()


def plan(dag: DAG, request: RunRequest) -> Plan:
    """Validate a scenario without a cluster, and return what it needs."""
    planned = Plan(dag_id=dag.dag_id, checks=dict(spec_of(dag).checks), params=list(dag.params))
    redactor = Redactor.from_environment(request.conf)
    run = None
    try:
        params = resolved_params(dag, request.conf)
        _select(planned, spec_of(dag), request)
        if not planned.left_out:
            run = Run(dag, "plan", params | planned.conf)
            redactor = run.redactor
            planned.kinds = validation.validate_offline(run)
            planned.uses_default_connection = run.uses_default_connection
    except SetupError as error:
        planned.problem = redactor.hide(str(error))
        planned.is_params_fault = run is None or refusal.passes_with_defaults(run, _raise_if_invalid)
    return planned


def _raise_if_invalid(run: Run) -> None:
    validation.validate_offline(run)


def _select(planned: Plan, spec: scenario_spec.ScenarioSpec, request: RunRequest) -> None:
    """Fill in which checks are to run. Each scenario takes those of the given names that it has."""
    in_conf = selection.names_in(request.conf.get(selection.PARAM)) if spec.has_checks_param else []
    if request.failed:
        checks = check_choice.failed(check_choice.earlier_records(planned.dag_id, request.out), spec.checks)
        reason = NEVER_RAN if checks is None else "Nothing failed last time."
    elif names := request.only or in_conf:
        checks, reason = check_choice.named(names, spec.checks), "It has none of the chosen checks."
        planned.unknown_checks = [name for name in names if not check_choice.named([name], spec.checks)]
    else:
        return
    if not checks:
        planned.left_out = reason
    elif spec.has_checks_param:
        planned.conf = {selection.PARAM: checks if len(checks) < len(spec.checks) else None}
    elif request.only:
        raise SetupError(f"--only needs the param `checks`, but {planned.dag_id} has its own of that name. Rename it.")


def resolved_params(dag: DAG, conf: Mapping[str, Any]) -> dict[str, Any]:
    """Return the value of each param, from `conf` or else its default."""
    values = {}
    for name in dag.params:
        param = dag.params.get_param(name)
        if name not in conf and not param.has_value and "null" not in param.schema.get("type", "null"):
            raise SetupError(f"The param {name} has no default. Give it with --conf.")
        values[name] = conf.get(name, param.value if param.has_value else None)
        if problem := scenario_params.validation_error(param, values[name]):
            raise SetupError(f"--conf: {name}: {problem}")
    return values


def describe_airflows_error(file: Path) -> str:
    """Return why Airflow, which imports the file again to run it, refused it, or "" if it did not."""
    if not (recorded := execution.recorded_import_error()):
        return ""
    frames = list(_FRAME.finditer(recorded))
    problem = recorded[frames[-1].end() if frames else 0 :].strip()
    return _with_location(file, [(each[1], int(each[2])) for each in frames], f"Airflow cannot load it: {problem}")


def _describe_error(file: Path, error: BaseException) -> str:
    frames = [(each.filename, each.lineno or 1) for each in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and Path(error.filename).is_file():
        frames.append((error.filename, error.lineno or 1))
        return _with_location(file, frames, f"not valid Python: {error.msg}. Correct it.")
    problem = str(error) if isinstance(error, NightrigError) else f"{type(error).__name__}: {error}"
    return _with_location(file, frames, problem)


def _with_location(file: Path, frames: Sequence[tuple[str, int]], problem: str) -> str:
    """Name the innermost line of the user's own code and, if that is in another file, the line that led there."""
    in_file = [f"{name}:{line}" for name, line in frames if name == str(file)]
    own = [f"{name}:{line}" for name, line in frames if name == str(file) or _is_users_module(Path(name))]
    if not own:
        return f"{file}: {problem}"
    return f"{own[-1]}: {problem}" + (f" (reached from {in_file[-1]})" if in_file and own[-1] != in_file[-1] else "")


def _is_users_module(path: Path) -> bool:
    return path.is_absolute() and "site-packages" not in path.parts and not any(map(path.is_relative_to, _LIBRARIES))
