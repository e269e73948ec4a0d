"""Call a scenario's functions, and interpret what they return."""

import inspect
import json
import logging
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from nightrig import injection, results
from nightrig.errors import CheckFailed, NightrigError, SetupError, did_you_mean
from nightrig.kube import objects
from nightrig.kube.api.kinds import Target
from nightrig.kube.objects import Object
from nightrig.reports.exhibits import Passed
from nightrig.runtime.run import Mode, Run

_log = logging.getLogger(__name__)

_ASKING_THE_CLUSTER = ("get", "served", "has_field", "missing_rules", "apply_profile")
_BUILT_IN_ARGUMENTS = ("params", "namespace", "suffix", "profile_labels", *_ASKING_THE_CLUSTER)


def call(
    function: Callable[..., Any], run: Run, args: Mapping[str, Any], *first: Any, **lazy: Callable[[], Any]
) -> Any:
    """Call a function with `first`, and with the arguments that it names. Each of `lazy` is computed only then."""
    providers: dict[str, Callable[[], Any]] = {
        "params": lambda: run.params,
        "namespace": lambda: run.namespace,
        "suffix": lambda: run.owner.suffix,
        "get": lambda: _getter(run),
        "served": lambda: run.served,
        "has_field": lambda: run.has_field,
        "apply_profile": lambda: run.owner.apply_profile,
        "missing_rules": lambda: run.missing_rules,
        "profile_labels": lambda: dict(run.site.labels),
        **lazy,
    }
    validate(function, [*args, *lazy], skip=len(first))
    names = injection.requested(function, [*args, *providers], skip=len(first))
    arguments = {name: args[name] if name in args else providers[name]() for name in names}
    try:
        return function(*first, **arguments)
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


def validate(function: Any, args: Collection[str], skip: int = 0) -> None:
    """Refuse a function that cannot be called with `skip` positional arguments, `args` and the built-in ones."""
    if not callable(function):
        raise SetupError(f"{function!r} is not a function. Pass the function itself, without calling it.")
    if len(inspect.signature(function).parameters) < skip:
        raise SetupError(f"{name_of(function)} takes no argument. Give it one, for the object.")
    available = [*args, *_BUILT_IN_ARGUMENTS]
    if missing := injection.missing(function, available, skip):
        raise SetupError(
            f"{name_of(function)} takes {missing[0]!r}, which nothing supplies.{did_you_mean(missing[0], available)} "
            f"Add it to args=, or use one of: {', '.join(available)}."
        )


def validate_verify(function: Any, args: Collection[str], skip: int) -> None:
    """Like `validate`, for a function whose result is judged."""
    validate(function, args, skip)
    results.require_eager(function, name_of(function))


def can_call_before_the_run(function: Callable[..., Any], run: Run, args: Collection[str], mode: Mode) -> bool:
    """Return whether a function needs nothing from other tasks, nor from a cluster that cannot be asked."""
    unavailable = list(args)
    if mode is not Mode.ONLINE:
        unavailable += _ASKING_THE_CLUSTER if run.assumed_apis is None else ["get"]
    return not injection.requested(function, unavailable)


def judge(function: Callable[..., Any], result: Any, seen: Sequence[Object]) -> Passed:
    """Return the result of a `verify` function as `Passed`, or raise `CheckFailed`."""
    name = name_of(function)
    if not isinstance(result, Passed):
        results.require_definite(result, name)
    if not __debug__:
        raise SetupError(f"Python is ignoring assert statements, so {name} may prove nothing. Unset PYTHONOPTIMIZE.")
    # Only a def can mean "all is well" by None. From a lambda it is a lookup or a search that found nothing.
    if result is False or (isinstance(result, str) and not result) or (result is None and name == "<lambda>"):
        last_seen = f"{objects.title(seen[0])}: {objects.state(seen[0])}" if seen else ""
        raise CheckFailed(f"{name} returned {result!r}.", last_seen=last_seen)
    if result is None or result is True:
        return Passed("")
    if isinstance(result, str):
        return Passed(result)
    if not isinstance(result, Passed):  # 0 or [] may have been meant as "no", and must not pass.
        raise SetupError(f"{name} returned a {type(result).__name__}. Return True, False, a summary or Passed.")
    return result


def to_xcom(value: Any, function: Callable[..., Any]) -> Any:
    """Return a function's result as plain JSON."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise SetupError(f"{name_of(function)} gave what XCom cannot carry ({error}). Return plain JSON.") from None


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", None) or name_of(getattr(function, "func", type(function))))


def _getter(run: Run) -> Callable[..., Any]:
    def get(resource: str, *, selector: str = "", namespace: str | None = None) -> Any:
        """Return the object or None for `kind/name`, and a list for `kind`. An empty `namespace` means all."""
        kind_name, _, name = resource.partition("/")
        kind, where = run.cluster.kinds.named(kind_name), run.namespace if namespace is None else namespace
        run.cluster.learn_credentials(where)
        if name:
            return run.cluster.get(kind, where, name)
        return list(run.cluster.iter_objects(Target(kind, where, labels=selector)))

    return get
