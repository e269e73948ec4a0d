"""Independent requests side by side, so that a distant cluster costs one round trip for many of them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

MAX_IN_FLIGHT = 16  # Well within one user's share of an API server.

_In = TypeVar("_In")
_Out = TypeVar("_Out")


def map_concurrently(request: Callable[[_In], _Out], items: Iterable[_In]) -> list[_Out]:
    """Return the results in order. After an error or an interruption, no further request is started."""
    pool = ThreadPoolExecutor(MAX_IN_FLIGHT)
    try:
        return list(pool.map(request, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
