"""Airflow DAGs that say, with evidence, whether a Kubernetes ML platform works.

The names here are all that a scenario needs; docs/reference.md explains them. They load on first use, so that
importing this package does not import Airflow.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nightrig.authoring.bundled import airflow_dags as airflow_dags
    from nightrig.authoring.repeating import for_each as for_each
    from nightrig.authoring.scenario import scenario as scenario
    from nightrig.errors import CheckFailed as CheckFailed
    from nightrig.errors import NotApplicable as NotApplicable
    from nightrig.errors import SetupError as SetupError
    from nightrig.measurements import measure as measure
    from nightrig.operators.apply import ApplyOperator as ApplyOperator
    from nightrig.operators.delete import DeleteOperator as DeleteOperator
    from nightrig.operators.exec import ExecOperator as ExecOperator
    from nightrig.operators.patch import PatchOperator as PatchOperator
    from nightrig.operators.prepare import PrepareOperator as PrepareOperator
    from nightrig.operators.probe import HttpProbeOperator as HttpProbeOperator
    from nightrig.operators.rejection import RejectionOperator as RejectionOperator
    from nightrig.operators.search import SearchOperator as SearchOperator
    from nightrig.operators.verify import VerifyOperator as VerifyOperator
    from nightrig.reports.exhibits import Mark as Mark
    from nightrig.reports.exhibits import Passed as Passed
    from nightrig.reports.exhibits import Plot as Plot
    from nightrig.reports.exhibits import Series as Series
    from nightrig.reports.exhibits import Table as Table
    from nightrig.reports.exhibits import Text as Text
    from nightrig.sensors.condition import ConditionSensor as ConditionSensor
    from nightrig.sensors.event import EventSensor as EventSensor
    from nightrig.sensors.log import LogSensor as LogSensor
    from nightrig.sensors.search import SearchSensor as SearchSensor

_MODULES = {
    "authoring.bundled": ("airflow_dags",),
    "authoring.repeating": ("for_each",),
    "errors": ("CheckFailed", "NotApplicable", "SetupError"),
    "measurements": ("measure",),
    "operators.apply": ("ApplyOperator",),
    "operators.delete": ("DeleteOperator",),
    "operators.exec": ("ExecOperator",),
    "operators.patch": ("PatchOperator",),
    "operators.prepare": ("PrepareOperator",),
    "operators.probe": ("HttpProbeOperator",),
    "operators.rejection": ("RejectionOperator",),
    "operators.search": ("SearchOperator",),
    "operators.verify": ("VerifyOperator",),
    "reports.exhibits": ("Mark", "Passed", "Plot", "Series", "Table", "Text"),
    "authoring.scenario": ("scenario",),
    "sensors.condition": ("ConditionSensor",),
    "sensors.event": ("EventSensor",),
    "sensors.log": ("LogSensor",),
    "sensors.search": ("SearchSensor",),
}
if not TYPE_CHECKING:
    __all__ = sorted(name for names in _MODULES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
