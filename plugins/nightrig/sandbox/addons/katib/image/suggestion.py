"""A Katib suggestion service for `random` and `tpe`, on Optuna.

It remembers nothing. Each request carries every trial so far, which is why all resume policies work with it.
"""

import importlib.util
import math
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from statistics import NormalDist
from typing import Any

import grpc
import optuna
from google.protobuf import empty_pb2, wrappers_pb2
from optuna import distributions


def load_messages() -> Any:
    """Importing the SDK's package for its message classes would cost seconds and more memory than we are given."""
    file = distribution("kubeflow-katib").locate_file("kubeflow/katib/katib_api_pb2.py")
    spec = importlib.util.spec_from_file_location("katib_api_pb2", str(file))
    if spec is None or spec.loader is None:
        raise ImportError(file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


katib = load_messages()

# The settings of each algorithm under Katib's names, with their types.
SETTINGS: dict[str, dict[str, Callable[[str], float]]] = {
    "random": {"random_state": int},
    "tpe": {
        "random_state": int,
        "n_startup_trials": int,
        "n_EI_candidates": int,
        "gamma": float,
        "prior_weight": float,
    },
}


def sampler_for(algorithm: Any, draws_so_far: int) -> Any:
    name = algorithm.algorithm_name
    if name not in SETTINGS:
        raise ValueError(f"this service has no algorithm {name}")
    settings = {}
    for setting in algorithm.algorithm_settings:
        if setting.name not in SETTINGS[name]:
            raise ValueError(f"{name} has no setting {setting.name}; it has {', '.join(SETTINGS[name])}")
        try:
            settings[setting.name] = SETTINGS[name][setting.name](setting.value)
        except ValueError:
            raise ValueError(f"setting {setting.name} cannot be {setting.value!r}") from None
        if settings[setting.name] < 0:
            raise ValueError(f"setting {setting.name} cannot be negative")
    # With the same seed, every request would get the same first draw.
    seed = (settings.pop("random_state") + draws_so_far) % 2**32 if "random_state" in settings else None
    if name == "random":
        return optuna.samplers.RandomSampler(seed)
    options: dict[str, Any] = {key.lower(): value for key, value in settings.items()}
    if "gamma" in settings:
        options["gamma"] = lambda trials: math.ceil(settings["gamma"] * trials)
    return optuna.samplers.TPESampler(seed=seed, **options)


class Range:
    """A parameter as Optuna draws it, and the way between a draw and the text that Katib passes to a trial."""

    def __init__(self, parameter: Any) -> None:
        space = parameter.feasible_space
        log = space.distribution == katib.LOG_UNIFORM
        step = None if log else space.step  # Optuna cannot step through a logarithmic range.
        self._read: Callable[[str], Any]
        if parameter.parameter_type in (katib.CATEGORICAL, katib.DISCRETE):
            self._read, self.drawn_from = str, distributions.CategoricalDistribution(tuple(space.list))
        elif parameter.parameter_type == katib.INT:
            self._read = int
            self.drawn_from = distributions.IntDistribution(int(space.min), int(space.max), log, int(step or 1))
        else:
            self._read = float
            self.drawn_from = distributions.FloatDistribution(
                float(space.min), float(space.max), log, float(step) if step else None
            )

    def text_of(self, draw: Any) -> str:
        return str(draw)

    def draw_of(self, text: str) -> Any:
        return self._read(text)


class BellRange:
    """As in upstream's services, min to max spans six standard deviations. Optuna draws the quantile."""

    def __init__(self, parameter: Any) -> None:
        space = parameter.feasible_space
        self._is_whole, self._is_log = parameter.parameter_type == katib.INT, space.distribution == katib.LOG_NORMAL
        self._min, self._max, self._step = float(space.min), float(space.max), float(space.step or 0)
        if self._min >= self._max or (self._is_log and self._min <= 0):
            raise ValueError(f"parameter {parameter.name}: min must be below max, and above 0 for logNormal")
        low, high = self._scaled(self._min), self._scaled(self._max)
        self._bell = NormalDist((low + high) / 2, (high - low) / 6)
        self.drawn_from = distributions.FloatDistribution(self._bell.cdf(low), self._bell.cdf(high))

    def text_of(self, draw: float) -> str:
        value = math.exp(self._bell.inv_cdf(draw)) if self._is_log else self._bell.inv_cdf(draw)
        if self._step:
            value = self._min + round((value - self._min) / self._step) * self._step
        value = min(max(value, self._min), self._max)
        return str(round(value) if self._is_whole else value)

    def draw_of(self, text: str) -> float:
        return self._bell.cdf(self._scaled(float(text)))

    def _scaled(self, value: float) -> float:
        return math.log(value) if self._is_log else value


Ranges = dict[str, Range | BellRange]


def ranges_of(experiment: Any) -> Ranges:
    def is_bell(parameter: Any) -> bool:
        is_number = parameter.parameter_type in (katib.INT, katib.DOUBLE)
        return is_number and parameter.feasible_space.distribution in (katib.NORMAL, katib.LOG_NORMAL)

    parameters = experiment.spec.parameter_specs.parameters
    return {each.name: BellRange(each) if is_bell(each) else Range(each) for each in parameters}


def space_of(ranges: Ranges) -> dict[str, Any]:
    return {name: each.drawn_from for name, each in ranges.items()}


def to_optuna_trial(trial: Any, metric: str, ranges: Ranges) -> Any | None:
    """Return the trial as Optuna's, if it has a result. Requests also list those that run or have failed."""
    if trial.status.condition not in (katib.TrialStatus.SUCCEEDED, katib.TrialStatus.EARLYSTOPPED):
        return None
    observed = {each.name: each.value for each in trial.status.observation.metrics}
    assigned = trial.spec.parameter_assignments.assignments
    try:
        draws = {each.name: ranges[each.name].draw_of(each.value) for each in assigned}
        return optuna.trial.create_trial(value=float(observed[metric]), params=draws, distributions=space_of(ranges))
    except (
        KeyError,
        ValueError,
    ):  # It has no metric, or is from a same-named Experiment in another namespace.
        return None


def validate(request: Any, context: Any) -> Any:
    try:
        sampler_for(request.experiment.spec.algorithm, 0)
        ranges_of(request.experiment)
    except ValueError as error:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
    return katib.ValidateAlgorithmSettingsReply()


def suggest(request: Any, context: Any) -> Any:
    spec, ranges = request.experiment.spec, ranges_of(request.experiment)
    study = optuna.create_study(
        sampler=sampler_for(spec.algorithm, request.total_request_number - request.current_request_number),
        direction="maximize" if spec.objective.type == katib.MAXIMIZE else "minimize",
    )
    finished_trials = (to_optuna_trial(trial, spec.objective.objective_metric_name, ranges) for trial in request.trials)
    study.add_trials(trial for trial in finished_trials if trial is not None)
    print(f"suggesting {request.current_request_number} after {len(study.trials)} finished trials", flush=True)
    reply = katib.GetSuggestionsReply()
    for _ in range(request.current_request_number):
        assignments = reply.parameter_assignments.add().assignments
        for name, draw in study.ask(space_of(ranges)).params.items():
            assignments.add(name=name, value=ranges[name].text_of(draw))
    return reply


def report_health(request: Any, context: Any) -> Any:
    """The standard health reply is one enum in field 1, which is how an Int32Value is encoded too. 1 is SERVING."""
    return wrappers_pb2.Int32Value(value=1)


def method(function: Callable[[Any, Any], Any], request_type: Any) -> Any:
    return grpc.unary_unary_rpc_method_handler(
        function, request_type.FromString, lambda reply: reply.SerializeToString()
    )


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    services = {
        "api.v1.beta1.Suggestion": {
            "GetSuggestions": method(suggest, katib.GetSuggestionsRequest),
            "ValidateAlgorithmSettings": method(validate, katib.ValidateAlgorithmSettingsRequest),
        },
        "grpc.health.v1.Health": {"Check": method(report_health, empty_pb2.Empty)},
    }
    handlers = [grpc.method_handlers_generic_handler(name, methods) for name, methods in services.items()]
    server = grpc.server(ThreadPoolExecutor(max_workers=2), handlers)
    server.add_insecure_port("0.0.0.0:6789")
    server.start()
    signal.signal(signal.SIGTERM, lambda *_: server.stop(grace=None))  # As PID 1 it would otherwise ignore it.
    server.wait_for_termination()


if __name__ == "__main__":
    main()
