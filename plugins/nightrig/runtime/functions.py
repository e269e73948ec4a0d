"""Call a scenario's plain function with whichever of the things on offer it names."""

import inspect
import json
import logging
import traceback
from collections.abc import Callable, Collection, Mapping
from typing import Any

from nightrig.errors import CheckFailed, NightrigError, SetupError, did_you_mean
from nightrig.kube import objects
from nightrig.kube.api.kinds import Target
from nightrig.runtime.run import Run

_log = logging.getLogger(__name__)

_OFFLINE = ("params", "namespace", "suffix")
_ONLINE = ("get", "served")


def call(
    function: Callable[..., Any], run: Run, args: Mapping[str, Any], *first: Any, **lazily: Callable[[], Any]
) -> Any:
    """Each of `lazily` is computed only if the function names it."""
    offers: dict[str, Callable[[], Any]] = {
        "params": lambda: run.params,
        "namespace": lambda: run.namespace,
        "suffix": lambda: run.owner.suffix,
        "get": lambda: _reader(run),
        "served": lambda: run.served,
        **lazily,
    }
    validate(function, [*args, *lazily], skip=len(first))
    wanted = [name for name in _parameters(function, len(first)) if name in args or name in offers]
    named = {name: args[name] if name in args else offers[name]() for name in wanted}
    try:
        return function(*first, **named)
    except NightrigError:
        raise
    except AssertionError as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise CheckFailed(str(error) or f"This does not hold: {frame.line}") from None
    except Exception as error:
        _log.exception("%s raised", name_of(function))
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if each.filename == frames[min(1, len(frames) - 1)].filename][-1]
        raise SetupError(f"{own.filename}:{own.lineno}: {name_of(function)} raised {error!r}. Correct it.") from None


def validate(function: Any, offered: Collection[str], skip: int = 0) -> None:
    if not callable(function):
        raise SetupError(f"{function!r} is not a function. Pass the function itself, without calling it.")
    if len(_parameters(function)) < skip:
        raise SetupError(f"{name_of(function)} takes no argument. Give it one, for the object.")
    known = [*offered, *_OFFLINE, *_ONLINE]
    for name, parameter in _parameters(function, skip).items():
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if name not in known and parameter.default is parameter.empty and not variadic:
            raise SetupError(
                f"{name_of(function)} takes {name!r}, which nothing supplies.{did_you_mean(name, known)} "
                f"Add it to args=, or use one of: {', '.join(known)}."
            )


def can_be_called_early(function: Callable[..., Any], run: Run, args: Collection[str], *, online: bool) -> bool:
    """Whether it needs nothing from other tasks and, unless `online`, nothing from the cluster."""
    unknown = set() if online else set(_ONLINE) - (set() if run.assumed_apis is None else {"served"})
    return not any(name in args or name in unknown for name in _parameters(function))


def to_xcom(value: Any, function: Callable[..., Any]) -> Any:
    """A function's result as XCom may carry it: plain JSON, and no Secret's values."""

    def cleaned(part: dict[str, Any]) -> dict[str, Any]:
        return objects.sanitized(part) if part.get("kind") == "Secret" and "metadata" in part else part

    try:
        return json.loads(json.dumps(value, allow_nan=False), object_hook=cleaned)
    except (TypeError, ValueError) as error:
        raise SetupError(f"{name_of(function)} gave what XCom cannot carry ({error}). Return plain JSON.") from None


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", None) or name_of(getattr(function, "func", type(function))))


def _parameters(function: Callable[..., Any], skip: int = 0) -> dict[str, inspect.Parameter]:
    return dict(list(inspect.signature(function).parameters.items())[skip:])


def _reader(run: Run) -> Callable[..., Any]:
    def get(resource: str, *, selector: str = "", namespace: str | None = None) -> Any:
        """`kind/name` gives the object or None; `kind` gives a list. An empty `namespace` means all."""
        kind_name, _, name = resource.partition("/")
        kind, where = run.cluster.kinds.named(kind_name), run.namespace if namespace is None else namespace
        if name:
            return run.cluster.get(kind, where, name)
        return list(run.cluster.iter_objects(Target(kind, where, labels=selector)))

    return get
