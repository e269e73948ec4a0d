"""Named numbers with units, and `measure`, with which a scenario's functions record them."""

import contextlib
import inspect
import logging
import math
import numbers
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Literal, get_args

from pydantic import BaseModel, FiniteFloat

from nightrig.errors import SetupError

Worse = Literal["higher", "lower", "neither"]

MAX_NAMES = 50  # For one task.
MAX_VALUES = 10_000  # For one task, and for one run.

_MAX_LENGTHS = {"name": 120, "unit": 20, "subject": 253}
_TIME_UNITS = ("ns", "us", "µs", "ms", "s", "min", "h")

_log = logging.getLogger(__name__)


class Measurement(BaseModel):
    name: str
    subject: str = ""
    value: FiniteFloat
    unit: str = ""
    worse: Worse = "higher"
    source: Literal["cluster", "scenario"] = "scenario"  # The cluster's timestamps, or a call of `measure`.

    @property
    def label(self) -> str:
        return label(self.name, self.subject)

    @property
    def amount(self) -> str:
        return amount(self.value, self.unit)


class Collected:
    """What one task has measured. A later value replaces an earlier one of the same name and subject."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, str], Measurement] = {}
        self._names: set[str] = set()

    def add(self, found: Measurement) -> None:
        if found.name not in self._names and len(self._names) >= MAX_NAMES:
            raise ValueError(f"a task may use {MAX_NAMES} names. Use one name, and tell values apart by subject=.")
        if (found.name, found.subject) not in self._values and len(self._values) >= MAX_VALUES:
            raise ValueError(f"a task may record {MAX_VALUES:,} values. Record a summary, such as the median.")
        self._names.add(found.name)
        self._values[found.name, found.subject] = found

    def values(self) -> list[Measurement]:
        return list(self._values.values())


_destination: ContextVar[Collected | str] = ContextVar("destination")


def measure(name: str, value: float, unit: str = "", *, worse: Worse | None = None, subject: str = "") -> None:
    """Record a number in the run's report and history, as in `measure("accuracy", 0.93, worse="lower")`.

    :param worse: the direction in which a lasting change is flagged. For a unit of time it is "higher" by default.
    :param subject: what was measured, such as a node. By default, the task's subject.
    """
    destination = _destination.get(None)
    try:
        if isinstance(destination, str):
            raise ValueError(destination)
        found = _validated(name, value, unit, worse, subject)
        if destination is None:
            _log.warning("%s is not recorded: measure() was called outside a nightrig task, or in a thread.", name)
        else:
            destination.add(found)
    except ValueError as error:
        caller = inspect.stack(0)[1]
        raise SetupError(f"{caller.filename}:{caller.lineno}: cannot measure {name!r:.130}: {error}") from None


def collect(into: Collected) -> contextlib.AbstractContextManager[None]:
    """Keep what is measured inside the block."""
    return _sending_to(into)


def refuse(reason: str) -> contextlib.AbstractContextManager[None]:
    """Make `measure` an error inside the block."""
    return _sending_to(reason)


def label(name: str, subject: str) -> str:
    return f"{name} [{subject}]" if subject else name


def amount(value: float, unit: str) -> str:
    """Return a value with its unit, to four significant digits or as a whole number."""
    return f"{value:{',.0f' if 1000 <= abs(value) < 1e12 else '.4g'}} {unit}".rstrip()


@contextlib.contextmanager
def _sending_to(destination: Collected | str) -> Iterator[None]:
    token = _destination.set(destination)
    try:
        yield
    finally:
        _destination.reset(token)


def _validated(name: Any, value: Any, unit: Any, worse: Any, subject: Any) -> Measurement:
    for what, text in {"name": name, "unit": unit, "subject": subject}.items():
        if not (isinstance(text, str) and text.isprintable() and len(text) <= _MAX_LENGTHS[what]):
            raise ValueError(f"its {what} must be one line of text, of up to {_MAX_LENGTHS[what]} characters.")
    if not name.strip():
        raise ValueError("its name is empty. Give one that stays the same from night to night.")
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"its value is a {type(value).__name__}, not a number. Convert it, for example with float().")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError(f"its value is {number}. Give a finite number, or fail the check.")
    if worse is None and unit in _TIME_UNITS:
        worse = "higher"
    if worse not in get_args(Worse):
        raise ValueError('say which way is worse, with worse="higher", worse="lower" or worse="neither".')
    return Measurement(name=name.strip(), subject=subject, value=number, unit=unit, worse=worse)
