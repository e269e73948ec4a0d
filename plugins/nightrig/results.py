"""Refuse the results of a user's function that Python calls true although they prove nothing."""

import concurrent.futures
import inspect
from collections.abc import AsyncIterable, Callable, Iterable, Sized, ValuesView
from typing import Any

from nightrig.errors import SetupError


def require_eager(function: Callable[..., Any], name: str) -> None:
    """Refuse a function whose body does not run when it is called."""
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise SetupError(f"{name} is an async function, so its body would never run. Write it with a plain def.")
    if inspect.isgeneratorfunction(function):
        raise SetupError(f"{name} is a generator, so its body would never run. Write return in place of yield.")


def require_definite(result: Any, name: str) -> None:
    """Refuse a result that is still to be computed, or that is true in Python and says "no" to a reader."""
    if inspect.iscoroutine(result):
        result.close()  # Or Python warns that it was never awaited.
    if _is_lazy(result):
        raise SetupError(
            f"{name} returned a {type(result).__name__}, which is true whatever it would compute. "
            "Return the computed value, for example with all() or any()."
        )
    if isinstance(result, str) and _says_no(result):
        raise SetupError(f"{name} returned the text {result!r}, which is true in Python. Compare it with 'True'.")
    if isinstance(result, list | tuple | set | ValuesView) and any(_says_no(each) or _is_lazy(each) for each in result):
        raise SetupError(
            f"{name} returned a {type(result).__name__}, which is true whatever it holds. Use all() or any()."
        )


def _says_no(value: Any) -> bool:
    """It goes by the text, so that NumPy's False counts too."""
    return not isinstance(value, dict | list) and str(value).lower() in ("false", "unknown")


def _is_lazy(value: Any) -> bool:
    if inspect.isawaitable(value) or callable(value) or isinstance(value, AsyncIterable | concurrent.futures.Future):
        return True
    return isinstance(value, Iterable) and not isinstance(value, Sized)
