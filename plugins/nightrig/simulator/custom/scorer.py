"""Wrap a user's compiled function in a scorer that the engine calls like a built-in one."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from nightrig.simulator.custom import trials
from nightrig.simulator.engine import scoring
from nightrig.simulator.engine.jit import helper
from nightrig.simulator.engine.records import NO_DEVICE, SHARED, Context, NodeState, Request

_numba: Any = numba


def around(score: Any) -> Any:
    """The scorer tries each device that a shared pod fits. The first failure goes into `context.fault`."""

    def guarded(node: NodeState, pod: Request, device: int, context: Context) -> float:
        scratch = _numba.carray(_stack_memory(), trials.SCRATCH)
        before, after, view, typical = trials.arguments(node, pod, device, context, scratch)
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
        return _in_order(0.0 if fault.happened else best), choice

    return _numba.cfunc(scoring.SIGNATURE)(scorer)


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value + 0.0


_as_float: Callable[[float | None], float] = _numba.njit(_or_nan)


@helper
def _in_order(value: float) -> int:
    """An integer that sorts as the float does, since the engine ranks by integers."""
    bits = int(np.float64(abs(value)).view(np.int64))
    return bits if value >= 0 else -bits


def _allocate(typing_context: Any) -> Any:
    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        allocate: Any = cgutils.alloca_once
        return allocate(builder, target.get_data_type(numba.int64), size=trials.SCRATCH)

    return _numba.types.CPointer(numba.int64)(), generate


_stack_memory: Any = intrinsic(_allocate)
"""Room for `trials.SCRATCH` integers until the caller returns. The heap would cost more than most scores."""
