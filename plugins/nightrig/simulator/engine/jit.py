"""Compilation with Numba. Every use of Numba's private parts, and of the text of its errors, is here.

Compiled code is cached on disk under a digest of the engine's sources. Numba alone would notice a change in the file
of a cached function, but not in the files of the functions that it calls.
"""

import functools
import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, codegen, compiler, registry
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, register_jitable

from nightrig.settings import Settings

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SIMULATOR = Path(__file__).resolve().parent.parent
_COMPILED_SOURCES = ("engine/*.py", "policies/*.py", "queueing/engine/*.py", "model.py", "settings.py")
_numba: Any = numba  # Its type hints are incomplete.

# Compiled code allocates nothing, so it can do without reference counts, which cost more than most scores.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_LOCK = threading.RLock()

# The mistakes in a user's function that the text of a compile error reveals.
_MISTAKES = {
    "unknown field": r"(?:Unknown attribute |Field |^)'(?P<name>\w+)'(?: of type (?P<type>\w+)| was not found|$)",
    "undefined name": r"name '(?P<name>\w+)' is not defined",
    "unsupported name": r"Untyped global name '(?P<name>\w+)'",
    "assignment": "setitem",
    "mixed returns": "unify return type",
}


def entry(function: _Function) -> _Function:
    """Compile a function that Python calls. It releases the GIL, so that threads run side by side."""
    with _cache_folder() as usable:
        return cast(_Function, numba.njit(cache=usable, nogil=True, **_OPTIONS)(function))


def helper(function: _Function) -> _Function:
    """Let compiled code call a function."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: _Function) -> _Function:
    """Let compiled code call a function, and inline it there."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def linked(function: _Function, *, outermost: bool = False) -> _Function:
    """Let compiled code call a function, with all integer arguments 64 bits wide, and optimize it only in its `entry`.

    Numba optimizes a `helper` together with all that it calls, so a deep chain of them takes long to compile.
    """
    types, target = _numba.types, cast(Any, registry.cpu_target)

    @functools.cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        flags = cast(Any, compiler).Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.error_model = _OPTIONS["_nrt"], _OPTIONS["error_model"]
        library = cast(Any, _Unoptimized)(target.target_context.codegen(), function.__name__)
        library.outermost = outermost
        contexts = (target.typing_context, target.target_context)
        return cast(Any, compiler).compile_extra(*contexts, function, arguments, None, flags, {}, library=library)

    def infer(_template: Any, arguments: Any, _keywords: Any) -> Any:
        widened = (numba.int64 if isinstance(each, types.Integer) else types.unliteral(each) for each in arguments)
        return compiled(tuple(widened)).signature

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    template = type("Template", (templates.AbstractTemplate,), {"key": staticmethod(function), "generic": infer})
    cast(Any, templates).infer_global(function, types.Function(template))
    cast(Any, lower_builtin)(function, types.VarArg(types.Any))(generate)
    return function


def outermost(function: _Function) -> _Function:
    """Like `linked`, for the one function that an `entry` calls. All that it calls becomes private to it.

    That lets the optimizer drop the parts of large tuples that a function is passed and never reads.
    """
    return linked(function, outermost=True)


class _Unoptimized(codegen.JITCodeLibrary):
    """Code that is only ever linked into other code."""

    outermost = False

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if self.outermost and function.linkage.name == "linkonce_odr":
                function.linkage = "internal"

    def _finalize_final_module(self) -> None:
        self._finalized = True


def signature_of(result: object, *arguments: object) -> Any:
    """Return a function's signature, from example values. A dtype stands for one record."""
    types = (numba.from_dtype(each) if isinstance(each, np.dtype) else _numba.typeof(each) for each in arguments)
    return _numba.typeof(result)(*types)


def address_of(function: Callable[..., Any], signature: Any) -> int:
    """Compile a function, and return an address that stays valid for the life of the process."""
    with _LOCK:  # Two threads would each compile a copy, and the one that is not kept would be freed while in use.
        return int(_cached_callback(function, signature).address)


def caller(signature: Any) -> Any:
    """Return `call(address, *arguments)`, by which compiled code calls a function of three arguments."""

    def generate(target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address, *values = arguments
        function = ir.FunctionType(target.get_value_type(signature.return_type), [value.type for value in values])
        return builder.call(builder.inttoptr(address, function.as_pointer()), values)

    def call(typing_context: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
        return signature.return_type(numba.int64, *signature.args), generate

    return intrinsic(call)


def stack_allocator(size: int) -> Any:
    """Return a function that gives compiled code a pointer to `size` integers, valid until the caller returns."""

    def generate(target: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        return cast(Any, cgutils).alloca_once(builder, target.get_data_type(numba.int64), size=size)

    def allocate(typing_context: Any) -> Any:
        return _numba.types.CPointer(numba.int64)(), generate

    return intrinsic(allocate)


def python_function(value: Any) -> Any:
    """Return the function under a Numba decorator, or the value itself if it has none."""
    return getattr(value, "py_func", value)


def returns_number(function: Any, *examples: object) -> bool:
    """Compile a Numba function for arguments like these, and return whether it gives a number or None."""
    function.compile(tuple(map(_numba.typeof, examples)))
    returned, types = function.nopython_signatures[0].return_type, _numba.types
    return isinstance(getattr(returned, "type", returned), (types.Integer, types.Float, types.Boolean))


def parse_error(error: Exception, file_name: str) -> tuple[str, int | None, dict[str, str]]:
    """Return a compile error's key in `_MISTAKES` or "other", its line in this file, and the name and type in it."""
    place = re.search(rf'{re.escape(file_name)}(?:", line | \()(\d+)', str(error))
    line = int(place[1]) if place else None
    for mistake, pattern in _MISTAKES.items():
        if match := re.search(pattern, str(error)):
            return mistake, line, match.groupdict("Record")  # Errors about a record do not name its type.
    return "other", line, {}


@functools.cache
def _cached_callback(function: Callable[..., Any], signature: Any) -> Any:
    with _cache_folder() as usable:
        return numba.cfunc(signature, cache=usable, **_OPTIONS)(function)


@functools.cache
def _source_digest() -> str:
    digest = hashlib.sha256()
    for pattern in _COMPILED_SOURCES:
        for source in sorted(_SIMULATOR.glob(pattern)):
            digest.update(hashlib.sha256(source.read_bytes()).digest())
    return digest.hexdigest()[:16]


@contextmanager
def _cache_folder() -> Iterator[bool]:
    """Point Numba at our cache for the block only, and yield whether the cache can be written."""
    folder = Settings().cache / "simulator" / f"numba-{numba.__version__}-{_source_digest()}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        usable = os.access(folder, os.W_OK)
    except OSError:
        usable = False
    with _LOCK:
        previous, _numba.config.CACHE_DIR = _numba.config.CACHE_DIR, str(folder)
        try:
            yield usable
        finally:
            _numba.config.CACHE_DIR = previous
