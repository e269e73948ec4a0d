"""Load a user's policy file. docs/simulator-policies.md describes the arguments of its `score`."""

import ast
import dis
import hashlib
import importlib.util
import inspect
import sys
import traceback
import types
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nightrig.errors import SetupError
from nightrig.simulator.engine import jit
from nightrig.simulator.engine.records import SHAPE, Array

SIGNATURE = "def score(before, after, pod, typical)"
READ_ONLY = "this cannot be changed; a score may only read its arguments and the file's constants"
_PLAIN = (int, float, str, bytes, np.generic)


class NodeView(NamedTuple):
    cpu: int
    cpu_free: int
    memory_free: float
    gpus: int
    gpu_free: int
    idle: int
    devices: Array
    model: int
    fragmentation: float


class PodView(NamedTuple):
    cpu: int
    memory: float
    gpus: int
    milli: int
    models: int


# By Numba's name for each argument's type: its name in messages, and its fields.
FIELDS = {
    "NodeView": ("a node", NodeView._fields),
    "PodView": ("the pod", PodView._fields),
    "Record": ("a typical pod", SHAPE.names or ()),
}
_FIELD_NAMES = frozenset(name for _, names in FIELDS.values() for name in names)


class PolicyFile:
    """A user's policy file. The constructor executes it and finds its `score`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._text = importlib.util.decode_source(path.read_bytes())
        except (OSError, ValueError, SyntaxError) as error:
            problem = getattr(error, "strerror", None) or "not UTF-8 text"
            raise SetupError(f"{path}: cannot read it ({problem}); give a Python file in UTF-8") from None
        self.namespace = self._execute()
        function = jit.python_function(self.namespace.get("score"))
        if not inspect.isfunction(function):
            raise SetupError(f"{path}:1: there is no function called score; write `{SIGNATURE}`")
        if function.__code__.co_argcount != 4 or function.__code__.co_kwonlyargcount:
            raise self.error(function.__code__.co_firstlineno, f"score takes four arguments; write `{SIGNATURE}`")
        self.score = function
        for each in (function, *self.functions.values()):
            for step in dis.get_instructions(each):
                if step.opname == "STORE_ATTR" and step.argval in _FIELD_NAMES:  # Numba would let some through.
                    raise self.error(step.positions and step.positions.lineno, READ_ONLY)

    @property
    def functions(self) -> dict[str, types.FunctionType]:
        """Return the functions that are defined in this file."""
        return {
            name: value
            for name, value in self.namespace.items()
            if inspect.isfunction(value) and value.__code__.co_filename == str(self.path)
        }

    @property
    def digest(self) -> str:
        """Return a digest of the text and of the constants that it reads, which may come from elsewhere.

        It is part of the key of stored sweep runs, so a change to how it is computed discards them.
        """
        names = sorted({name for function in (self.score, *self.functions.values()) for name in _names(function)})
        modules = [vars(value) for value in self.namespace.values() if inspect.ismodule(value)]
        values = [scope[name] for scope in (self.namespace, *modules) for name in names if name in scope]
        values += [cell.cell_contents for cell in self.score.__closure__ or ()]
        return hashlib.sha256(repr((self._text, [_fingerprint(value) for value in values])).encode()).hexdigest()

    def line_with(self, name: str) -> int | None:
        """Return the first line that uses this variable or field."""
        nodes = ast.walk(ast.parse(self._text))
        uses = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute))
        return min(
            (use.lineno for use in uses if (use.id if isinstance(use, ast.Name) else use.attr) == name), default=None
        )

    def error(self, line: int | None, message: str) -> SetupError:
        """Return an error that names and quotes the line."""
        lines, line = self._text.split("\n"), line or 1
        quoted = f"\n    {lines[line - 1].strip():.200}" if line <= len(lines) else ""
        return SetupError(f"{self.path}:{line}: {message}{quoted}")

    def error_from(self, error: BaseException, fix: str) -> SetupError:
        """Return an error at the last line of this file in the exception's traceback."""
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(self.path)]
        return self.error(own[-1].lineno if own else None, f"{type(error).__name__}: {error}; {fix}")

    def _execute(self) -> dict[str, Any]:
        # Not imported: bytecode that Python caches can outlive an edit made within the same second.
        try:
            code = compile(_generators_to_lists(ast.parse(self._text)), str(self.path), "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            problem = getattr(error, "msg", error)
            raise self.error(getattr(error, "lineno", 1), f"not valid Python: {problem}; correct it") from None
        module = types.ModuleType(f"nightrig_policy_{hashlib.sha256(self._text.encode()).hexdigest()[:16]}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module  # Numba looks for a function's module there.
        try:
            exec(code, vars(module))
        except (Exception, SystemExit) as error:
            raise self.error_from(error, "the file must run by itself") from None
        return vars(module)


def _generators_to_lists(tree: ast.Module) -> ast.Module:
    """Rewrite `sum(x for ...)`, which Numba cannot compile, as `sum([x for ...])`; likewise `min` and `max`."""
    for call in ast.walk(tree):
        match call:
            case ast.Call(func=ast.Name(id="sum" | "min" | "max"), args=[ast.GeneratorExp() as items]):
                call.args[0] = ast.copy_location(ast.ListComp(items.elt, items.generators), items)
    return tree


def _names(function: types.FunctionType) -> set[str]:
    names, waiting = set[str](), [function.__code__]
    while waiting:
        code = waiting.pop()
        names.update(code.co_names)
        waiting += filter(inspect.iscode, code.co_consts)
    return names


def _fingerprint(value: object) -> object:
    value = jit.python_function(value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return [_fingerprint(item) for item in value]
    if inspect.isfunction(value):
        return value.__code__.co_code, _fingerprint(value.__code__.co_consts), _fingerprint(value.__defaults__)
    return value if isinstance(value, _PLAIN) else None
