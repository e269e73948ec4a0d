"""Katib's Suggestion service.

It remembers nothing. Each request carries every trial so far, which is why all resume policies work with it.
"""

import importlib
from typing import Any

import optuna

from . import protocol
from .protocol import katib

# The module of each algorithm. Only that one is imported, since scikit-optimize takes seconds.
_MODULES = {
    "random": "sampling",
    "tpe": "sampling",
    "multivariate-tpe": "sampling",
    "grid": "grid",
    "bayesianoptimization": "bayesian",
    "hyperband": "hyperband",
}


def methods() -> protocol.Methods:
    return {"ValidateAlgorithmSettings": validate, "GetSuggestions": suggest}


def validate(request: Any) -> Any:
    _algorithm(request).validate(request.experiment.spec)
    return katib.ValidateAlgorithmSettingsReply()


def suggest(request: Any) -> Any:
    reply = katib.GetSuggestionsReply(parameter_assignments=_algorithm(request).suggest(request))
    finished = sum(protocol.loss_of(each, request.experiment.spec.objective) is not None for each in request.trials)
    print(f"suggested {request.current_request_number} after {finished} finished trials", flush=True)
    return reply


def _algorithm(request: Any) -> Any:
    if (name := request.experiment.spec.algorithm.algorithm_name) not in _MODULES:
        raise ValueError(f"this service has no algorithm {name}")
    return importlib.import_module(f".{_MODULES[name]}", __package__)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    protocol.serve("Suggestion", 6789, methods())
