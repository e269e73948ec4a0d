"""The enabled policies, their weights and their context, in the form that the compiled loop takes."""

import pkgutil
from typing import NamedTuple

import numpy as np

from nightrig.simulator.engine import fragmentation, jit, records
from nightrig.simulator.engine.encoding import Workload
from nightrig.simulator.engine.records import Array, Context
from nightrig.simulator.policies import POLICIES, least_waste
from nightrig.simulator.settings import DEVICE_RULES, DIM_EXTS, NORMS, Settings

FULLEST, EMPTIEST, RANDOM = (DEVICE_RULES.index(name) for name in ("best", "worst", "random"))
BY_POLICY = len(DEVICE_RULES)

_TERM = np.dtype([("scorer", "i8"), ("weight", "i8")])
NO_CONTEXT = fragmentation.tabulate(np.zeros(0, records.SHAPE), 1, 0)
SIGNATURE = jit.signature_of((0, 0), records.NODE, records.REQUEST, NO_CONTEXT)
call = jit.caller(SIGNATURE)  # In compiled code, `call(scorer, node, pod, context)` returns the score and the device.


class Scoring(NamedTuple):
    """The policies of a run. A scorer is the address of a policy's compiled function, or 0 for none."""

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
        if policy.function is None:
            continue
        scorer = jit.address_of(pkgutil.resolve_name(f"nightrig.simulator.policies.{policy.function}"), SIGNATURE)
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


def for_scorer(scorer: int) -> Scoring:
    """Return the scoring in which one scorer chooses both the node and the device."""
    return Scoring(np.array([(scorer, 1)], _TERM), 0, 0, 0, BY_POLICY, scorer)


def context_for(workload: Workload, settings: Settings) -> Context:
    """Return what the policies know about the workload's typical pods."""
    cluster, shapes = workload.cluster, fragmentation.typical_pods(workload, settings)
    context = fragmentation.tabulate(shapes, len(cluster.models), int(cluster.states["gpus"].max()))
    if "LeastWaste" in settings.enabled:
        context = least_waste.with_tables(context, cluster.states)
    return context._replace(dim_ext=DIM_EXTS.index(settings.dim_ext), norm=NORMS.index(settings.norm))
