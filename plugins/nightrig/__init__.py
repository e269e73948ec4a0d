"""Airflow DAGs that say, with evidence, whether a Kubernetes ML platform works.

The names here are all that a scenario needs; docs/reference.md explains them. They load on first use, so that
importing this package does not import Airflow.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nightrig.authoring.bundled import airflow_dags
    from nightrig.authoring.scenario import scenario
    from nightrig.errors import CheckFailed, NotApplicable, SetupError
    from nightrig.operators.apply import ApplyOperator
    from nightrig.operators.delete import DeleteOperator
    from nightrig.operators.patch import PatchOperator
    from nightrig.operators.prepare import PrepareOperator
    from nightrig.operators.search import SearchOperator
    from nightrig.operators.verify import VerifyOperator
    from nightrig.reports.exhibits import Mark, Passed, Plot, Series, Table, Text
    from nightrig.sensors.condition import ConditionSensor
    from nightrig.sensors.event import EventSensor
    from nightrig.sensors.search import SearchSensor

__all__ = [
    "ApplyOperator",
    "CheckFailed",
    "ConditionSensor",
    "DeleteOperator",
    "EventSensor",
    "Mark",
    "NotApplicable",
    "Passed",
    "PatchOperator",
    "Plot",
    "PrepareOperator",
    "SearchOperator",
    "SearchSensor",
    "Series",
    "SetupError",
    "Table",
    "Text",
    "VerifyOperator",
    "airflow_dags",
    "scenario",
]

_MODULES = {
    "authoring.bundled": ("airflow_dags",),
    "errors": ("CheckFailed", "NotApplicable", "SetupError"),
    "operators.apply": ("ApplyOperator",),
    "operators.delete": ("DeleteOperator",),
    "operators.patch": ("PatchOperator",),
    "operators.prepare": ("PrepareOperator",),
    "operators.search": ("SearchOperator",),
    "operators.verify": ("VerifyOperator",),
    "reports.exhibits": ("Mark", "Passed", "Plot", "Series", "Table", "Text"),
    "authoring.scenario": ("scenario",),
    "sensors.condition": ("ConditionSensor",),
    "sensors.event": ("EventSensor",),
    "sensors.search": ("SearchSensor",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
