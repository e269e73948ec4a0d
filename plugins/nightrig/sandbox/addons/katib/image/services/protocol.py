"""Katib's gRPC protocol: its messages, its settings, and a server."""

import importlib.util
import math
import signal
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from typing import Any

import grpc
from google.protobuf import empty_pb2, wrappers_pb2

Point = dict[str, str]  # The value of each parameter, as the text that Katib passes to a trial.
Readers = Mapping[str, Callable[[str], Any]]  # For each setting, a function that reads it or raises ValueError.
Methods = Mapping[str, Callable[[Any], Any]]  # By name, a function from the request to the reply.


class Refusal(Exception):
    """A request that is valid, but cannot be answered."""

    def __init__(self, code: Any, message: str) -> None:
        super().__init__(message)
        self.code = code


def _load_messages() -> Any:
    """Load only the message classes. The SDK's package would cost seconds, and more memory than we are given."""
    file = distribution("kubeflow-katib").locate_file("kubeflow/katib/katib_api_pb2.py")
    spec = importlib.util.spec_from_file_location("katib_api_pb2", str(file))
    if spec is None or spec.loader is None:
        raise ImportError(file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


katib = _load_messages()


def read_settings(algorithm: Any, readers: Readers) -> dict[str, Any]:
    """Return the settings of a search or an early-stopping algorithm. Raise ValueError for a wrong one."""
    settings = {}
    for each in algorithm.algorithm_settings:
        if each.name not in readers:
            raise ValueError(f"{algorithm.algorithm_name} has no setting {each.name}; it has {', '.join(readers)}")
        try:
            settings[each.name] = readers[each.name](each.value)
        except ValueError as error:
            raise ValueError(f"setting {each.name} cannot be {each.value!r}: {error}") from None
    return settings


def at_least(low: int, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def read(text: str) -> float:
        if not low <= (value := kind(text)) < math.inf:
            raise ValueError(f"it must be at least {low}")
        return value

    return read


def one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text not in choices:
            raise ValueError(f"it must be one of {', '.join(choices)}")
        return text

    return read


def suggested_so_far(request: Any) -> int:
    return int(request.total_request_number - request.current_request_number)


def seed_for(request: Any, settings: Mapping[str, Any]) -> int | None:
    """Return a seed that differs from request to request. With the same one, each would get the same first draw."""
    return (settings["random_state"] + suggested_so_far(request)) % 2**32 if "random_state" in settings else None


def point_of(trial: Any) -> Point:
    return {each.name: each.value for each in trial.spec.parameter_assignments.assignments}


def is_running(trial: Any) -> bool:
    return trial.status.condition in (katib.TrialStatus.CREATED, katib.TrialStatus.RUNNING)


def loss_of(trial: Any, objective: Any) -> float | None:
    """Return a trial's result, negated if more is better. Requests also list trials that run or have failed."""
    if trial.status.condition not in (katib.TrialStatus.SUCCEEDED, katib.TrialStatus.EARLYSTOPPED):
        return None
    metrics = trial.status.observation.metrics
    values = finite_numbers(each.value for each in metrics if each.name == objective.objective_metric_name)
    return values[0] * (-1 if objective.type == katib.MAXIMIZE else 1) if values else None


def finite_numbers(texts: Iterable[str]) -> list[float]:
    numbers = []
    for text in texts:
        try:
            numbers.append(float(text))
        except ValueError:
            continue
    return list(filter(math.isfinite, numbers))


def suggestion(point: Point, trial_name: str = "") -> Any:
    """Return one item of the reply to GetSuggestions. Without a name, Katib makes one up."""
    assignments = [katib.ParameterAssignment(name=name, value=value) for name, value in point.items()]
    return katib.GetSuggestionsReply.ParameterAssignments(assignments=assignments, trial_name=trial_name)


def handler(service: str, methods: Methods) -> Any:
    """Return the handler of one of Katib's services. A ValueError from a method is an invalid argument."""
    handlers = {name: _method(function, getattr(katib, f"{name}Request")) for name, function in methods.items()}
    return grpc.method_handlers_generic_handler(f"api.v1.beta1.{service}", handlers)


def serve(service: str, port: int, methods: Methods) -> None:
    """Serve one of Katib's services, and the health check, until SIGTERM."""
    # The standard health reply is one enum in field 1, which is how an Int32Value is encoded too. 1 is SERVING.
    check = _method(lambda request: wrappers_pb2.Int32Value(value=1), empty_pb2.Empty)
    health = grpc.method_handlers_generic_handler("grpc.health.v1.Health", {"Check": check})
    server = grpc.server(ThreadPoolExecutor(max_workers=4), [handler(service, methods), health])
    server.add_insecure_port(f"0.0.0.0:{port}")
    server.start()
    signal.signal(signal.SIGTERM, lambda *_: server.stop(grace=None))  # As PID 1 it would otherwise ignore it.
    server.wait_for_termination()


def _method(function: Callable[[Any], Any], request_type: Any) -> Any:
    def handle(request: Any, context: Any) -> Any:
        try:
            return function(request)
        except ValueError as error:
            return context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except Refusal as error:
            return context.abort(error.code, str(error))

    return grpc.unary_unary_rpc_method_handler(handle, request_type.FromString, lambda reply: reply.SerializeToString())
