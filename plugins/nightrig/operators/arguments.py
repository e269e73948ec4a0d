"""Validate the arguments that several steps share. One that another task supplies is validated when it is known."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from nightrig.compat import tasks
from nightrig.errors import SetupError
from nightrig.kube.patterns import Pattern

_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""")
_SHELL_SYNTAX = re.compile(r"[|&;<>$`*\n]")


def has_placeholder(value: Any) -> bool:
    """Whether the value, or any part of it, is known only when the task starts."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else []
    return tasks.is_placeholder(value) or any(map(has_placeholder, parts))


def placeholders(**given: Any) -> list[str]:
    """Return the names of the arguments that other tasks supply."""
    return [name for name, value in given.items() if tasks.is_placeholder(value)]


def require_supplied(task: Any, names: Sequence[str]) -> None:
    """Refuse an empty value from another task, which would silently change or drop what the step checks."""
    for name in names:
        if getattr(task, name) in (None, ""):
            raise SetupError(f"{name} came from another task, and is empty. Have that task return a value.")


def optional_pattern(given: Any, argument: str = "pattern") -> Pattern | None:
    return None if given is None or given == "" or tasks.is_placeholder(given) else Pattern(given, argument)


def validate_number(argument: str, given: Any, low: int, high: int) -> None:
    is_valid = isinstance(given, int) and not isinstance(given, bool) and low <= given <= high
    if not (is_valid or tasks.is_placeholder(given)):
        raise SetupError(f"{argument} is {given!r}. Give a whole number from {low} to {high}.")


def command_words(command: Any) -> list[str]:
    """Return a command as a list. Text is split at blanks, and no shell ever reads it."""
    if isinstance(command, str):
        if syntax := _SHELL_SYNTAX.search(_QUOTED.sub("", command)):
            raise SetupError(f"command has {syntax[0]!r}, but no shell reads it. For a shell, give ['sh', '-c', TEXT].")
        try:
            command = shlex.split(command)
        except ValueError as error:
            raise SetupError(f"command cannot be split into words ({error}). Give a list of them.") from None
    is_list = isinstance(command, list | tuple) and all(isinstance(each, str) and "\0" not in each for each in command)
    if not (is_list and command and command[0]):
        raise SetupError("command must be a program and its arguments, each as text, such as ['cat', '/etc/hosts'].")
    return list(command)
