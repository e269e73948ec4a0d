"""The bundled scenarios, for an Airflow that has nightrig as a package."""

import importlib.util
import sys

from airflow.sdk import get_parsing_context

from nightrig import paths
from nightrig.compat.execution import DAG_MODULE_PREFIX
from nightrig.profiles import choosing
from nightrig.profiles.model import DEFAULT_SCENARIOS, JANITOR, SWEEP


def airflow_dags(*names: str) -> None:
    """Call this in a DAG file to add the default scenarios and those that a profile lists, or only those named.

    Airflow reads only files that contain the words "airflow" and "dag", which the call itself supplies.
    """
    listed = (name for profile in choosing.configured().values() for name in profile.settings.scenarios)
    chosen = {name: paths.dag_file(name) for name in names or sorted([*DEFAULT_SCENARIOS, JANITOR, SWEEP, *listed])}
    running = (get_parsing_context().dag_id or "").partition("__")[0]
    for name in [running] if running in chosen else list(chosen):  # A task need not build the other scenarios.
        spec = importlib.util.spec_from_file_location(f"{DAG_MODULE_PREFIX}nightrig_{name}", chosen[name])
        if spec and spec.loader:
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
