"""Compile and run a user's policy, and explain its mistakes."""

import math
import types
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
import numpy as np

from nightrig.errors import SetupError
from nightrig.simulator.engine import fragmentation, jit, records, scoring
from nightrig.simulator.engine.encoding import Workload
from nightrig.simulator.engine.records import NO_DEVICE, SHARED, Array, Context, NodeState, Request
from nightrig.simulator.model import MAX_GPUS, MIB, WHOLE_GPU
from nightrig.simulator.policies.custom_file import FIELDS, READ_ONLY, NodeView, PodView, PolicyFile
from nightrig.simulator.result import Result
from nightrig.simulator.settings import Settings
from nightrig.simulator.simulation import Run

_numba: Any = numba  # Its type hints are incomplete.
_ALLOWED = "a policy can use numbers, tuples, loops, math, most of NumPy, and functions of its own file"
_SCRATCH_SIZE = 2 * MAX_GPUS
_allocate_scratch = jit.stack_allocator(_SCRATCH_SIZE)  # The heap would cost more than most scores.


class CustomPolicy:
    """A user's policy. The constructor compiles it, so most mistakes show before any run."""

    def __init__(self, path: Path) -> None:
        self._file = PolicyFile(path)
        self.digest = self._file.digest
        with warnings.catch_warnings(action="ignore", category=_numba.NumbaWarning):
            self._scorer = _engine_scorer(_compile(self._file))

    def run(self, workload: Workload, context: Context, settings: Settings) -> Result:
        with self.applied(context) as (own_context, rules):
            return Run(workload, own_context, settings, rules).result

    @contextmanager
    def applied(self, context: Context) -> Iterator[tuple[Context, scoring.Scoring]]:
        """Yield the context and the scoring for one run, and afterwards raise an error if the policy failed in it."""
        context = context._replace(fault=np.zeros(1, records.FAULT))
        yield context, scoring.for_scorer(self._scorer.address)
        if context.fault["happened"][0]:
            raise self._runtime_error(context)

    def _runtime_error(self, context: Context) -> SetupError:
        """Return the error for the placement that failed. Compiled code has no traceback, so repeat it in Python."""
        fault: Any = context.fault.view(np.recarray)[0]
        context = context._replace(shapes=context.shapes.view(np.recarray))
        scratch = np.zeros(_SCRATCH_SIZE, np.int64)
        before, after, pod, typical = _arguments(fault.node, fault.pod, fault.device, context, scratch)
        case = (
            f"it happened for a pod with cpu={pod.cpu}, gpus={pod.gpus}, milli={pod.milli} "
            f"on a node with cpu_free={before.cpu_free}, devices={before.devices.tolist()}"
        )
        try:
            with np.errstate(divide="raise", invalid="raise"):
                value = self._file.score(before, after, pod, typical)
        except Exception as error:
            return self._file.error_from(error, case)
        problem = f"returned {value}" if value is None or math.isnan(value) else "failed, though only when compiled"
        line = self._file.score.__code__.co_firstlineno
        return self._file.error(line, f"score {problem}; return a number in every case; {case}")


def _compile(file: PolicyFile) -> Any:
    # The compiled functions get globals of their own, and the file's stay plain Python for `_runtime_error`.
    scope = dict(file.namespace)

    def jitted(function: types.FunctionType) -> Any:
        copy = types.FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
        return _numba.njit(copy, boundscheck=True)

    scope |= {name: jitted(function) for name, function in file.functions.items()}
    score = jitted(file.score)
    node = NodeView(0, 0, 0.0, 0, 0, 0, np.zeros(0, np.int64), 0, 0.0)
    try:
        is_number = jit.returns_number(score, node, node, PodView(0, 0.0, 0, 0, 0), scoring.NO_CONTEXT.shapes)
    except Exception as error:  # Numba's errors have no common base.
        raise _compile_error(error, file) from None
    if not is_number:
        raise file.error(file.score.__code__.co_firstlineno, "score must return one number; higher is better")
    return score


def _compile_error(error: Exception, file: PolicyFile) -> SetupError:
    mistake, line, details = jit.parse_error(error, file.path.name)
    name = details.get("name", "")
    messages = {
        "undefined name": f"{name} is not defined; define or import it",
        "unsupported name": f"{name} cannot be used in compiled code; {_ALLOWED}",
        "assignment": READ_ONLY,
        "mixed returns": "every return must give one number; higher is better",
    }
    if details.get("type") in FIELDS:
        described, fields = FIELDS[details["type"]]
        messages["unknown field"] = f"{described} has no field {name}; choose from {', '.join(fields)}"
    message = messages.get(mistake, f"this cannot be compiled; check names, arguments and types: {_ALLOWED}")
    return file.error(line or file.line_with(name) or file.score.__code__.co_firstlineno, message)


def _engine_scorer(score: Any) -> Any:
    """Wrap `score` for the engine: try each device that a shared pod fits, and put a failure in `context.fault`."""

    def guarded(node: NodeState, pod: Request, device: int, context: Context) -> float:
        scratch = _numba.carray(_allocate_scratch(), _SCRATCH_SIZE)
        before, after, view, typical = _arguments(node, pod, device, context, scratch)
        try:
            return _as_float(score(before, after, view, typical))
        except Exception:
            return math.nan

    attempt = _numba.njit(guarded)

    def scorer(node: NodeState, pod: Request, context: Context) -> tuple[int, int]:
        fault, shared = context.fault[0], pod.kind == SHARED
        best, choice, tried = -math.inf, NO_DEVICE, -1
        for index in range(node.gpus if shared else 1):
            if shared and (node.devices[index] < pod.milli or node.devices[index] == tried):
                continue
            tried, device = node.devices[index], index if shared else NO_DEVICE
            value = 0.0 if fault.happened else attempt(node, pod, device, context)
            if math.isnan(value):
                fault.happened, fault.device, fault.node, fault.pod = True, device, node, pod
            if value > best or choice == NO_DEVICE:
                best, choice = value, device
        return _sort_key(0.0 if fault.happened else best), choice

    return _numba.cfunc(scoring.SIGNATURE)(scorer)


@jit.helper
def _as_float(value: float | None) -> float:
    return math.nan if value is None else value + 0.0


@jit.helper
def _sort_key(value: float) -> int:
    """Return an integer that sorts as the float does, since the engine ranks by integers."""
    bits = int(np.float64(abs(value)).view(np.int64))
    return bits if value >= 0 else -bits


@jit.inlined
def _arguments(
    node: NodeState, pod: Request, device: int, context: Context, scratch: Array
) -> tuple[NodeView, NodeView, PodView, Array]:
    """Return `before`, `after`, `pod` and `typical`. The devices are copied to `scratch` to protect the engine's."""
    cpu, gpus, model = int(node.cpu), int(node.gpus), 1 << int(node.model)
    cpu_free, gpu_free, idle = int(node.cpu_free), int(node.gpu_free), int(node.idle)
    now, then = scratch[:gpus], scratch[gpus : 2 * gpus]
    wanted, idle_then = pod.gpus, 0
    for index in range(gpus):
        now[index] = then[index] = node.devices[index]
        if index == device or (device == NO_DEVICE and wanted > 0 and now[index] == WHOLE_GPU):
            then[index] -= pod.milli
            wanted -= 1
        idle_then += 1 if then[index] == WHOLE_GPU else 0
    memory_free, memory = float(node.memory_free / MIB), float(pod.memory / MIB)
    fragmented = fragmentation.from_table(node, context, fragmentation.placing(pod, device))
    cpu_then, gpu_then = int(cpu_free - pod.cpu_taken), int(gpu_free - pod.demand)
    return (
        NodeView(cpu, cpu_free, memory_free, gpus, gpu_free, idle, now, model, float(node.fragmentation)),
        NodeView(cpu, cpu_then, memory_free - memory, gpus, gpu_then, idle_then, then, model, fragmented),
        PodView(int(pod.cpu_taken), memory, int(pod.gpus), int(pod.milli), int(pod.models)),
        context.shapes,
    )
