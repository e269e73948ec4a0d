"""What `until=` and `fail_on=` accept: `kubectl wait`'s vocabulary, CEL, or a function."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from nightrig import injection, measurements, results
from nightrig.errors import CheckFailed, NightrigError, SetupError, did_you_mean
from nightrig.kube import generations, objects
from nightrig.kube.api.schema import FieldPath
from nightrig.kube.objects import Object
from nightrig.kube.waits import fields
from nightrig.kube.waits.jsonpaths import JsonPathCondition

Source = str | Callable[..., Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

CREATE, DELETE = "create", "delete"
_FORMS = (
    "Write condition=Ready, condition=Ready=False, jsonpath={.status.phase}=Running, create, delete, "
    "or CEL such as self.status.readyReplicas == 3."
)


class Evaluation(NamedTuple):
    """Whether a condition holds for an object, and what in the object says so."""

    holds: bool
    seen: str
    fields: Mapping[str, bool] = MappingProxyType({})  # Whether each field that was looked for is there.
    reads_status: bool = False


@dataclass(frozen=True)
class Condition:
    text: str
    read: Callable[[Object], Evaluation]
    paths: Sequence[FieldPath] = ()  # The fields that its text names.

    @property
    def is_absence(self) -> bool:
        return self.text == DELETE


def described_as(text: str) -> Callable[[_Function], _Function]:
    """Give one of our own condition functions the text by which reports name it."""

    def decorate(function: _Function) -> _Function:
        vars(function)["condition_text"] = text
        return function

    return decorate


@described_as("no condition of fail_on")
def never(obj: Object) -> bool:
    return False


def parse(source: Source, args: Mapping[str, Any], *, is_failure: bool = False, allow_stale: bool = False) -> Condition:
    """Return the condition. CEL gets `args` as `args.NAME`, and a function as the keyword arguments that it names.

    :param is_failure: it is a `fail_on`, for which one of several values is enough and no error is passed over.
    :param allow_stale: a status counts even if it was written for an older generation.
    """
    if isinstance(source, str) and _without_flag(source).lower().startswith("condition="):
        text = _without_flag(source)
        return Condition(text, _status_condition(text, allow_stale=allow_stale))
    parsed = _parse_expression(source, args, is_failure=is_failure)
    if is_failure or allow_stale:
        return parsed
    return replace(parsed, read=functools.partial(_read_if_current, parsed.read))


def _parse_expression(source: Source, args: Mapping[str, Any], *, is_failure: bool) -> Condition:
    if callable(source):
        results.require_eager(source, f"The condition {_describe(source)!r}")
        return Condition(_describe(source), functools.partial(_call, source, args))
    if not isinstance(source, str) or not source.strip():
        raise SetupError(f"{source!r} is not a condition. {_FORMS}")
    text = _without_flag(source)
    keyword, _, rest = text.partition("=")
    if text.lower() in (CREATE, DELETE):
        exists = text.lower() == CREATE
        return Condition(text.lower(), lambda obj: Evaluation(exists, ""))
    if keyword.lower() == "jsonpath":
        path = JsonPathCondition(text, rest)
        on_status = fields.include_status(path.fields)
        return Condition(text, lambda obj: Evaluation(*path.evaluate(obj, any_one=is_failure), on_status), path.fields)
    from nightrig.kube.waits import cel  # Its grammar takes half a second to build.

    try:
        expression = cel.Expression(text, is_failure=is_failure)
    except ValueError as error:
        raise SetupError(f"Cannot read the condition {text!r}: {error}. {_FORMS}") from None
    return Condition(text, functools.partial(expression.read, args), expression.paths)


def _read_if_current(read: Callable[[Object], Evaluation], obj: Object) -> Evaluation:
    """Evaluate a condition. It does not hold on a status, or a part of one, that is for an older generation."""
    result = read(obj)
    if not result.reads_status:
        return result
    if lag := generations.status_lag(obj):
        return result._replace(holds=False, seen=f"{result.seen}, but the status is {lag}".removeprefix(", but "))
    if result.holds and (current := generations.without_stale_conditions(obj)) != obj:
        with contextlib.suppress(CheckFailed):
            if read(current).holds:
                return result
        why = "only in a condition for an older generation"
        return result._replace(holds=False, seen=f"{result.seen or 'met'}, but {why}")
    return result


def validate(source: Source, args: Collection[str]) -> None:
    """Refuse a condition that cannot be read, or that names what `args` lacks and so could never hold."""
    parse(source, {})
    if callable(source):
        named = injection.missing(source, args, skip=1)
    elif _without_flag(source).lower().startswith(("condition=", "jsonpath=")):
        named = []
    else:
        named = re.findall(r"(?<![\w.'\"])args\.(\w+)", source)
    for name in named:
        if name not in args:
            raise SetupError(
                f"A condition uses {name!r}, which is not in args=.{did_you_mean(name, args)} Add it there."
            )


def _without_flag(source: str) -> str:
    return re.sub(r"^--for(=| +)", "", source.strip())


def _status_condition(text: str, *, allow_stale: bool) -> Callable[[Object], Evaluation]:
    match = re.fullmatch(r"([^=]+)(?:=([^=].*))?", text.partition("=")[2])
    if not match:
        raise SetupError(f"Cannot read the condition {text!r}. Write condition=TYPE, or add =True, =False or =Unknown.")
    kind, wanted = match[1], (match[2] or "true").lower()

    def read(obj: Object) -> Evaluation:
        found = _first_condition(obj, kind)
        presence = {f"condition {kind}": found is not None}
        if found is None:
            return Evaluation(False, f"condition {kind} is absent", presence, reads_status=True)
        why = ": ".join(str(found[key]) for key in ("reason", "message") if found.get(key))
        seen = f"{found['type']}={found.get('status')}" + (f" ({objects.shortened(why, 300)})" if why else "")
        # As in kubectl, a status that was written for an older spec says nothing about this one.
        observed = generations.observed(found)
        lag = generations.describe_lag(obj, generations.observed(obj["status"]) if observed is None else observed)
        if lag and not allow_stale:
            return Evaluation(False, f"{seen}, but {lag}", presence, reads_status=True)
        return Evaluation(str(found.get("status")).lower() == wanted, seen, presence, reads_status=True)

    return read


def _first_condition(obj: Object, kind: str) -> Object | None:
    """Return the condition of this type. If it is listed twice, kubectl takes the first whose status is text."""
    listed = [each for each in objects.conditions(obj) if str(each.get("type")).lower() == kind.lower()]
    return min(listed, key=lambda each: not isinstance(each.get("status"), str), default=None)


def _describe(function: Callable[..., Any]) -> str:
    """Return how a report names the function: by `described_as`, by a user's docstring, or else by its name."""
    is_the_users = inspect.isfunction(function) and not str(function.__module__).startswith("nightrig.")
    if is_the_users and (docstring := inspect.getdoc(function)):
        return docstring.splitlines()[0].rstrip(".")
    return str(getattr(function, "condition_text", None) or getattr(function, "__name__", repr(function)))


def _call(function: Callable[..., Any], args: Mapping[str, Any], obj: Object) -> Evaluation:
    read: set[FieldPath] = set()
    name, seen, lacking = f"The condition {_describe(function)!r}", "", ""
    try:
        arguments = {each: args[each] for each in injection.requested(function, args, skip=1)}
        with measurements.refuse("a condition may run many times, in the triggerer. Do it in a verify function."):
            result = function(fields.tracked(obj, read), **arguments)
    except LookupError as error:
        result, seen = False, f"{error} is absent" if isinstance(error, KeyError) else "a list is too short"
        lacking = str(error).strip("'")
    except NightrigError:
        raise
    except Exception as error:
        raise SetupError(f"{name} raised {error!r}. Correct the function.") from error
    results.require_definite(result, name)
    is_bundled = getattr(function, "__module__", "").startswith("nightrig.")  # Their field names are tested.
    presence = {} if is_bundled else fields.presence(obj, read)
    presence |= fields.presence_in_items(presence, lacking)  # A healthy item may have ended a loop before a failed one.
    return Evaluation(bool(result), seen, presence, fields.include_status(read or [()]))
