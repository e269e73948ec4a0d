"""What `until=` and `fail_on=` accept: `kubectl wait`'s vocabulary, CEL, or a function."""

import functools
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from nightrig import injection
from nightrig.errors import NightrigError, SetupError, did_you_mean
from nightrig.kube import objects
from nightrig.kube.objects import Object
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


@dataclass(frozen=True)
class Condition:
    text: str
    read: Callable[[Object], Evaluation]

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


def parse(source: Source, args: Mapping[str, Any]) -> Condition:
    """Return the condition. CEL gets `args` as `args.NAME`, and a function as the keyword arguments that it names."""
    if callable(source):
        return Condition(_describe(source), functools.partial(_call, source, args))
    if not isinstance(source, str) or not source.strip():
        raise SetupError(f"{source!r} is not a condition. {_FORMS}")
    text = _without_flag(source)
    keyword, _, rest = text.partition("=")
    if text.lower() in (CREATE, DELETE):
        exists = text.lower() == CREATE
        return Condition(text.lower(), lambda obj: Evaluation(exists, ""))
    if keyword.lower() == "condition":
        return Condition(text, _status_condition(text, rest))
    if keyword.lower() == "jsonpath":
        path = JsonPathCondition(text, rest)
        return Condition(text, lambda obj: Evaluation(*path.evaluate(obj)))
    from nightrig.kube.waits import cel  # Its grammar takes half a second to build.

    try:
        return Condition(text, functools.partial(cel.Expression(text).read, args))
    except ValueError as error:
        raise SetupError(f"Cannot read the condition {text!r}: {error}. {_FORMS}") from None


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


def _status_condition(text: str, rest: str) -> Callable[[Object], Evaluation]:
    match = re.fullmatch(r"([^=]+)(?:=([^=].*))?", rest)
    if not match:
        raise SetupError(f"Cannot read the condition {text!r}. Write condition=TYPE, or add =True, =False or =Unknown.")
    kind, wanted = match[1], (match[2] or "true").lower()

    def read(obj: Object) -> Evaluation:
        found = _first_condition(obj, kind)
        if found is None:
            return Evaluation(False, f"condition {kind} is absent")
        why = ": ".join(str(found[key]) for key in ("reason", "message") if found.get(key))
        seen = f"{found['type']}={found.get('status')}" + (f" ({objects.shortened(why, 300)})" if why else "")
        # As in kubectl, a status that was written for an older spec says nothing about this one.
        observed = found.get("observedGeneration")
        if not isinstance(observed, int):
            observed = objects.get_in(obj, "status", "observedGeneration")
        if isinstance(observed, int) and observed < obj["metadata"].get("generation", 0):
            return Evaluation(False, f"{seen}, but for generation {observed} of {obj['metadata']['generation']}")
        return Evaluation(str(found.get("status")).lower() == wanted, seen)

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
    try:
        result = function(obj, **{name: args[name] for name in injection.requested(function, args, skip=1)})
    except LookupError as error:
        return Evaluation(False, f"{error} is absent" if isinstance(error, KeyError) else "a list is too short")
    except NightrigError:
        raise
    except Exception as error:
        raise SetupError(f"The condition {_describe(function)!r} raised {error!r}. Correct the function.") from error
    return Evaluation(bool(result), "")
