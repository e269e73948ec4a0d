"""Typed access to a YAML document, with errors that name the line."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any, Protocol, TypeVar

from nightrig.errors import SetupError
from nightrig.simulator.inputs import delimited

_Value = TypeVar("_Value")
_QUANTITY = re.compile(r"\+?(?P<number>(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?)(?P<unit>[numkMGTPE]|[KMGTPE]i)?")
_UNITS = {unit: Fraction(1000) ** power for power, unit in enumerate([*"num", None, *"kMGTPE"], -3)} | {
    f"{unit}i": Fraction(1024) ** power for power, unit in enumerate("KMGTPE", 1)
}


class Document(Protocol):
    def place(self, *keys: str | int) -> str:
        """Where the value under these keys is, for an error message."""


@dataclass(frozen=True)
class Field:
    """A part of a document. One that is absent has the value None, and so have its parts."""

    document: Document
    value: Any
    keys: tuple[str | int, ...] = ()

    def __getitem__(self, key: str) -> "Field":
        return Field(self.document, self.mapping().get(key), (*self.keys, key))

    @property
    def given(self) -> bool:
        return self.value is not None

    @property
    def place(self) -> str:
        return self.document.place(*self.keys)

    def error(self, message: str) -> SetupError:
        return SetupError(f"{self.place}: {message}")

    def check(self, function: Callable[..., _Value], *arguments: Any, **named: Any) -> _Value:
        """Call a function, and blame this field for its `SetupError`."""
        try:
            return function(*arguments, **named)
        except SetupError as error:
            raise self.error(str(error)) from None

    def mapping(self) -> dict[Any, Any]:
        if not isinstance(self.value, dict | None):
            raise self._expected("lines of the form `key: value`")
        return self.value or {}

    def items(self) -> Iterator["Field"]:
        if not isinstance(self.value, list | None):
            raise self._expected("a list")
        return (Field(self.document, item, (*self.keys, index)) for index, item in enumerate(self.value or []))

    def text(self, default: str = "") -> str:
        if isinstance(self.value, dict | list):
            raise self._expected("one value")
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return str(self.value).strip() if self.given else default

    def labels(self) -> tuple[tuple[str, str], ...]:
        return tuple(sorted((str(key), self[key].text()) for key in self.mapping()))

    def flag(self, default: bool = False) -> bool:
        answers = {"": default, "true": True, "yes": True, "false": False, "no": False}
        if self.text().lower() not in answers:
            raise self._expected("true or false")
        return answers[self.text().lower()]

    def count(self, default: int = 0) -> int:
        return self.check(delimited.count, self.text(), self._name) if self.given else default

    def number(self, default: float) -> float:
        try:
            value = float(self.text(str(default)).replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self._expected("a number, such as 1.3")
        return value

    def integer(self, default: int) -> int:
        if type(self.value) is int:
            return self.value
        if not self.number(default).is_integer():
            raise self._expected("a whole number")
        return int(self.number(default))

    def quantity(self, per_unit: int = 1) -> int:
        """A Kubernetes quantity, rounded up as Kubernetes does."""
        match = _QUANTITY.fullmatch(self.text("0"))
        if not match or len(match[0]) > 40:
            raise self._expected("an amount that is not negative, such as 2, 500m or 16Gi")
        return math.ceil(Fraction(match["number"]) * _UNITS[match["unit"]] * per_unit)

    def time(self) -> datetime | None:
        if not self.text():
            return None
        try:
            time = datetime.fromisoformat(self.text())
        except ValueError:
            raise self._expected("a time such as 2023-07-10T09:00:00Z") from None
        return time if time.tzinfo else time.replace(tzinfo=UTC)

    @property
    def _name(self) -> str:
        return next((key for key in reversed(self.keys) if isinstance(key, str)), "the document")

    def _expected(self, what: str) -> SetupError:
        return self.error(f"{self._name} is {self.value!r:.60}; write {what}")
