"""Compilation with Numba, cached on disk under a fingerprint of the sources.

Numba by itself notices changes only in the file of a cached function, not in those of the functions that it calls.
"""

import functools
import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from nightrig.settings import Settings

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SIMULATOR = Path(__file__).resolve().parent.parent
_COMPILED_SOURCES = ("engine/*.py", "policies/*.py", "model.py", "settings.py")

# Compiled code allocates nothing, so it can do without reference counts, which cost more than most scores.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_cache_setting = threading.Lock()


@functools.cache
def fingerprint(*more_sources: str) -> str:
    """A digest of the compiled sources, and of further files of the simulator."""
    digest = hashlib.sha256()
    for pattern in (*_COMPILED_SOURCES, *more_sources):
        for source in sorted(_SIMULATOR.glob(pattern)):
            digest.update(hashlib.sha256(source.read_bytes()).digest())
    return digest.hexdigest()[:16]


def entry(function: _Function) -> _Function:
    """Compile a function that Python calls. It releases the GIL, so that threads run side by side."""
    with _cache_folder() as usable:
        return cast(_Function, numba.njit(cache=usable, nogil=True, **_OPTIONS)(function))


def helper(function: _Function) -> _Function:
    """Let compiled code call a function."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: _Function) -> _Function:
    """A `helper` on the hot path."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that compiled code calls by its `.address`."""
    with _cache_folder() as usable:
        return numba.cfunc(signature, cache=usable, **_OPTIONS)(function)


@contextmanager
def _cache_folder() -> Iterator[bool]:
    """Point Numba at our cache, without moving that of other code in the process."""
    folder = Settings().cache / "simulator" / f"numba-{numba.__version__}-{fingerprint()}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        usable = os.access(folder, os.W_OK)
    except OSError:
        usable = False
    config: Any = numba.config
    with _cache_setting:
        previous, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            yield usable
        finally:
            config.CACHE_DIR = previous
