"""`random`, `tpe` and `multivariate-tpe`, on Optuna's samplers."""

import math
from typing import Any

import optuna

from . import protocol
from .ranges import Space

_SEED = {"random_state": protocol.at_least(0)}
_TPE = {**_SEED, "n_startup_trials": protocol.at_least(0), "n_ei_candidates": protocol.at_least(1)}
# Upstream serves `tpe` with Hyperopt or with Optuna, so it takes the settings of both.
_HYPEROPT = {
    "n_EI_candidates": protocol.at_least(1),
    "gamma": protocol.at_least(0, float),
    "prior_weight": protocol.at_least(0, float),
}
_SETTINGS = {"random": _SEED, "tpe": {**_TPE, **_HYPEROPT}, "multivariate-tpe": _TPE}


def validate(spec: Any) -> None:
    protocol.read_settings(spec.algorithm, _SETTINGS[spec.algorithm.algorithm_name])
    Space(spec)


def suggest(request: Any) -> list[Any]:
    spec = request.experiment.spec
    space, study = Space(spec), optuna.create_study(sampler=_sampler_for(request))
    for trial in request.trials:
        loss, draws = protocol.loss_of(trial, spec.objective), space.draws_of(protocol.point_of(trial))
        if loss is not None and draws is not None:
            study.add_trial(optuna.trial.create_trial(value=loss, params=draws, distributions=space.distributions))
    drawn = (study.ask(space.distributions).params for _ in range(request.current_request_number))
    return [protocol.suggestion(space.point_of(each)) for each in drawn]


def _sampler_for(request: Any) -> Any:
    algorithm = request.experiment.spec.algorithm
    settings = protocol.read_settings(algorithm, _SETTINGS[algorithm.algorithm_name])
    seed = protocol.seed_for(request, settings)
    if algorithm.algorithm_name == "random":
        return optuna.samplers.RandomSampler(seed)
    options: dict[str, Any] = {name.lower(): value for name, value in settings.items() if name != "random_state"}
    if "gamma" in settings:
        options["gamma"] = lambda trials: math.ceil(settings["gamma"] * trials)
    return optuna.samplers.TPESampler(seed=seed, multivariate=algorithm.algorithm_name == "multivariate-tpe", **options)
