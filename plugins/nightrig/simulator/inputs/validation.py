"""Validate parts of YAML and JSON documents with pydantic, with errors that name the file and the line."""

import decimal
import functools
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple, TypeVar, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator.inputs.csv_traces import parse_count

_Value = TypeVar("_Value")
_adapter: Any = functools.cache(TypeAdapter)


class _PlacedError(SetupError):
    """An error whose message starts with its place."""


class Place(NamedTuple):
    """The position of a value, for messages. A document without line numbers is given by its name."""

    document: yamlfile.Document | str
    keys: tuple[str | int, ...] = ()

    def __str__(self) -> str:
        return self.document if isinstance(self.document, str) else self.document.place(*self.keys)

    def at(self, *keys: str | int) -> "Place":
        return Place(self.document, (*self.keys, *keys))

    def error(self, message: str) -> SetupError:
        return _PlacedError(f"{self}: {message}")

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        """Put this place before the message of a `SetupError` from the block, unless it has one."""
        try:
            yield
        except _PlacedError:
            raise
        except SetupError as error:
            raise self.error(str(error)) from None


class Model(BaseModel):
    """A mapping with camelCase keys. Null counts as absent, and unknown keys are kept in `extra`."""

    model_config = ConfigDict(alias_generator=to_camel, extra="allow", frozen=True)

    @property
    def extra(self) -> dict[str, Any]:
        return self.model_extra or {}

    def part(self, key: str, kind: type[_Value], place: Place) -> _Value:
        """Validate one of `extra`, for a key that is read only in some cases. `place` is that of this mapping."""
        return validate(kind, self.extra.get(key), place.at(key).at)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): item for key, item in value.items() if item is not None}
        return {} if value is None else value


def validate(kind: type[_Value], value: Any, locate: Callable[..., Place]) -> _Value:
    """Return the value as this type, or raise its first problem. `locate(*keys)` gives the place of a part of it."""
    try:
        return cast(_Value, _adapter(kind).validate_python(value))
    except ValidationError as error:
        first = error.errors()[0]
    place = locate(*first["loc"])
    if first["type"] == "missing" and len(first["loc"]) > 1:
        problem = "is missing; add it"
    elif first["type"] == "missing" and issubclass(kind, Model):
        required = ", ".join(name for name, field in kind.model_fields.items() if field.is_required())
        problem = f"is missing; add it (needed: {required})"
    elif first["type"] == "value_error":
        problem = str(first["ctx"]["error"]).lstrip()
    else:
        wanted = "a list" if first["type"] == "tuple_type" else "lines of the form `key: value`"
        problem = str(_expected(first["input"], wanted))
    name = next((key for key in reversed(place.keys) if isinstance(key, str)), "the document")
    raise place.error(f"{name} {problem}")


def parse_text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise _expected(value, "one value")
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).strip()


def _parse_flag(value: Any) -> bool:
    text = parse_text(value).lower()
    if text not in ("true", "yes", "false", "no", ""):
        raise _expected(value, "true or false")
    return text in ("true", "yes")


def _parse_number(value: Any) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(parse_text(value).replace(",", "."))):
            return number
    raise _expected(value, "a number, such as 1.3")


def _parse_amount(value: Any) -> float:
    """Return a number that may be over a thousand, where a comma need not be a decimal one."""
    if re.fullmatch(r"\+?[1-9]\d{0,2},\d{3}", text := parse_text(value)):
        raise ValueError(
            f"is {text}, which can be read two ways; write {text.replace(',', '')} or {_parse_number(text):g}"
        )
    return _parse_number(value)


def _parse_quantity(value: Any, per_unit: int) -> int:
    """Return a Kubernetes quantity, rounded up as Kubernetes does."""
    from kubernetes.utils.quantity import parse_quantity  # It loads the whole client, which CSV traces do not need.

    # The default precision of 28 digits would round before we round up.
    with suppress(ValueError, ArithmeticError), decimal.localcontext(prec=100):
        if 0 <= (amount := parse_quantity(parse_text(value)) * per_unit) < 10**200:
            return int(amount.to_integral_value(decimal.ROUND_CEILING))
    raise _expected(value, "an amount that is not negative, such as 2, 500m or 16Gi")


def _parse_time(value: Any) -> datetime | None:
    if not (text := parse_text(value)):
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise _expected(value, "a time such as 2023-07-10T09:00:00Z") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _expected(value: Any, what: str) -> ValueError:
    return ValueError(f"is {value!r:.60}; write {what}")


Text = Annotated[str, BeforeValidator(parse_text)]
Flag = Annotated[bool, BeforeValidator(_parse_flag)]
Count = Annotated[int, BeforeValidator(lambda value: parse_count(parse_text(value)))]
Number = Annotated[float, BeforeValidator(_parse_number)]
Amount = Annotated[float, BeforeValidator(_parse_amount)]
Quantity = Annotated[int, BeforeValidator(lambda value: _parse_quantity(value, 1))]
Milli = Annotated[int, BeforeValidator(lambda value: _parse_quantity(value, 1000))]  # A quantity, in thousandths.
Time = Annotated[datetime | None, BeforeValidator(_parse_time)]
