"""Pass a user's function the arguments that it names."""

import inspect
from collections.abc import Callable, Collection
from typing import Any


def requested(function: Callable[..., Any], available: Collection[str], skip: int = 0) -> list[str]:
    """Return the available names that the function takes after its first `skip` parameters."""
    return [each.name for each in _parameters(function)[skip:] if each.name in available]


def missing(function: Callable[..., Any], available: Collection[str], skip: int = 0) -> list[str]:
    """Return the parameters, after the first `skip`, that are required and not available."""
    return [
        each.name
        for each in _parameters(function)[skip:]
        if each.name not in available
        and each.default is each.empty
        and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())
