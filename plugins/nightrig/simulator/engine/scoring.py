"""The enabled policies and their weights, in the form that the compiled loop calls."""

import importlib
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.extending import intrinsic

from nightrig.simulator.engine import fragmentation, jit, records
from nightrig.simulator.engine.records import Array
from nightrig.simulator.policies import POLICIES
from nightrig.simulator.settings import DEVICE_RULES, Settings

TIGHTEST, ROOMIEST, RANDOM = (DEVICE_RULES.index(name) for name in ("best", "worst", "random"))
BY_POLICY = len(DEVICE_RULES)

_TERM = np.dtype([("scorer", "i8"), ("weight", "i8")])
_type_of: Any = numba.typeof
NO_CONTEXT = fragmentation.tabulate(np.zeros(0, records.SHAPE), 1, 0)
SIGNATURE = _type_of((0, 0))(numba.from_dtype(records.NODE), numba.from_dtype(records.REQUEST), _type_of(NO_CONTEXT))


class Scoring(NamedTuple):
    """A scorer is the address of a policy's compiled `score`; 0 means none."""

    terms: Array  # Scorers whose weighted sum depends on the node alone.
    rescaled_scorer: int
    rescaled_weight: int
    random_weight: int
    device_rule: int
    device_scorer: int


def for_settings(settings: Settings) -> Scoring:
    enabled = settings.enabled
    terms, rescaled, device_scorer = [], (0, 0), 0
    for name, weight in enabled.items():
        policy = POLICIES[name]
        if policy.module is None:
            continue
        scorer = _compiled(policy.module).address
        if len(enabled) == 1:  # Alone, neither a weight nor rescaling changes the winner.
            terms.append((scorer, 1))
        elif policy.rescaled:
            rescaled = (scorer, weight)
        else:
            terms.append((scorer, weight))
        if policy.plugin == settings.device_rule:
            device_scorer = scorer
    rule = BY_POLICY if device_scorer else DEVICE_RULES.index(settings.device_rule)
    return Scoring(np.array(terms, _TERM), *rescaled, enabled.get("Random", 0), rule, device_scorer)


def alone(scorer: int) -> Scoring:
    """One scorer chooses both the node and the device."""
    return Scoring(np.array([(scorer, 1)], _TERM), 0, 0, 0, BY_POLICY, scorer)


def _call(typing_context: Any, scorer: Any, node: Any, pod: Any, context: Any) -> Any:
    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, *values = arguments
        function = ir.FunctionType(target.get_value_type(signature.return_type), [value.type for value in values])
        return builder.call(builder.inttoptr(address, function.as_pointer()), values)

    return SIGNATURE.return_type(numba.int64, *SIGNATURE.args), generate


call: Any = intrinsic(_call)
"""In compiled code, `call(scorer, node, pod, context)` gives that policy's score and device."""

_scorers: dict[str, Any] = {}


def _compiled(module: str) -> Any:
    if module not in _scorers:
        score = importlib.import_module(f"nightrig.simulator.policies.{module}").score
        # If two threads get here, both must use the copy that is kept: the other's code may be freed.
        _scorers.setdefault(module, jit.callback(score, SIGNATURE))
    return _scorers[module]
