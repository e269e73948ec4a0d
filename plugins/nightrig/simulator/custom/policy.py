"""Compile and run a user's policy, and put its mistakes into plain words."""

import math
import re
import types
import warnings
from pathlib import Path
from typing import Any

import numba
import numpy as np

from nightrig.errors import SetupError
from nightrig.simulator.custom import scorer, trials
from nightrig.simulator.custom.source import READ_ONLY, Source
from nightrig.simulator.engine import records, scoring
from nightrig.simulator.engine.encoding import Workload
from nightrig.simulator.engine.records import Context
from nightrig.simulator.result import Result
from nightrig.simulator.settings import Settings
from nightrig.simulator.simulation import Run

_numba: Any = numba
_ALLOWED = "a policy can use numbers, tuples, loops, math, most of NumPy, and functions of its own file"
_NUMBERS = (_numba.types.Integer, _numba.types.Float, _numba.types.Boolean)


class CustomPolicy:
    """Making one compiles it, so most mistakes show before any run."""

    def __init__(self, path: Path) -> None:
        self._source = Source(path)
        self.digest = self._source.digest
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", _numba.NumbaWarning)
            self._scorer = scorer.around(_compiled(self._source))

    def run(self, workload: Workload, context: Context, settings: Settings) -> Result:
        context = context._replace(fault=np.zeros(1, records.FAULT))
        result = Run(workload, context, settings, scoring.alone(self._scorer.address)).result
        if context.fault["happened"][0]:
            raise self._explained(context)
        return result

    def _explained(self, context: Context) -> SetupError:
        """Compiled code has no traceback, so try the same placement in Python."""
        fault: Any = context.fault.view(np.recarray)[0]
        context = context._replace(shapes=context.shapes.view(np.recarray))
        scratch = np.zeros(trials.SCRATCH, np.int64)
        before, after, pod, typical = trials.arguments(fault.node, fault.pod, fault.device, context, scratch)
        case = (
            f"it happened for a pod with cpu={pod.cpu}, gpus={pod.gpus}, milli={pod.milli} "
            f"on a node with cpu_free={before.cpu_free}, devices={before.devices.tolist()}"
        )
        try:
            with np.errstate(divide="raise", invalid="raise"):
                value = self._source.score(before, after, pod, typical)
        except Exception as error:
            return self._source.blame(error, case)
        problem = f"returned {value}" if value is None or math.isnan(value) else "failed, though only when compiled"
        line = self._source.score.__code__.co_firstlineno
        return self._source.error(line, f"score {problem}; return a number in every case; {case}")


def _compiled(source: Source) -> Any:
    # The compiled functions get globals of their own, and the file's stay plain Python for `_explained`.
    scope = dict(source.namespace)

    def jitted(function: types.FunctionType) -> Any:
        twin = types.FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
        return _numba.njit(boundscheck=True)(twin)

    scope |= {name: jitted(function) for name, function in source.functions.items()}
    score = jitted(source.score)
    try:
        score.compile(_argument_types())
    except Exception as error:  # Numba's errors have no common base.
        raise _in_plain_words(error, source) from None
    returned = score.nopython_signatures[0].return_type
    if not isinstance(getattr(returned, "type", returned), _NUMBERS):
        raise source.error(source.score.__code__.co_firstlineno, "score must return one number; higher is better")
    return score


def _argument_types() -> tuple[Any, ...]:
    node = trials.NodeView(0, 0, 0.0, 0, 0, 0, np.zeros(0, np.int64), 0, 0.0)
    return tuple(map(_numba.typeof, (node, node, trials.PodView(0, 0.0, 0, 0, 0), scoring.NO_CONTEXT.shapes)))


def _in_plain_words(error: Exception, source: Source) -> SetupError:
    text, name = str(error), ""
    unknown = re.search(r"(?:Unknown attribute |Field |^)'(\w+)'(?: of type (\w+)| was not found|$)", text)
    if unknown and (owner := trials.FIELDS.get(unknown[2] or "Record")):
        name, message = unknown[1], f"{owner[0]} has no field {unknown[1]}; choose from {', '.join(owner[1])}"
    elif undefined := re.search(r"name '(\w+)' is not defined", text):
        name, message = undefined[1], f"{undefined[1]} is not defined; define or import it"
    elif foreign := re.search(r"Untyped global name '(\w+)'", text):
        message = f"{foreign[1]} cannot be used in compiled code; {_ALLOWED}"
    elif "setitem" in text:
        message = READ_ONLY
    elif "unify return type" in text:
        message = "every return must give one number; higher is better"
    else:
        message = f"this cannot be compiled; check names, arguments and types: {_ALLOWED}"
    place = re.search(rf'{re.escape(source.path.name)}(?:", line | \()(\d+)', text)
    line = int(place[1]) if place else source.line_with(name) or source.score.__code__.co_firstlineno
    return source.error(line, message)
