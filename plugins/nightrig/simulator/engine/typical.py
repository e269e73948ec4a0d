"""Typical pods: the commonest shapes of a workload, against which fragmentation is measured."""

from collections import defaultdict

import numpy as np

from nightrig.simulator.engine import fragmentation, outlook, records
from nightrig.simulator.engine.encoding import Workload
from nightrig.simulator.engine.records import Array, Context
from nightrig.simulator.model import WHOLE_GPU
from nightrig.simulator.settings import DIM_EXTS, NORMS, Settings

_Shape = tuple[int, int, int, str]  # CPU, milli-GPU, GPUs, models. Memory is no part of it.


def context_for(workload: Workload, settings: Settings) -> Context:
    cluster = workload.cluster
    shapes = [
        (cpu, gpus, milli, cluster.model_mask(spec), frequency)
        for (cpu, milli, gpus, spec), frequency in _frequencies(_weights(workload, settings), settings)
    ]
    most_gpus = int(cluster.states["gpus"].max())
    context = fragmentation.tabulate(np.array(shapes, records.SHAPE), len(cluster.models), most_gpus)
    if "LeastWaste" in settings.enabled:
        context = outlook.added_to(context, cluster.states)
    return context._replace(dim_ext=DIM_EXTS.index(settings.dim_ext), norm=NORMS.index(settings.norm))


def out_of_reach(shapes: Array, models: int) -> Array:
    """For each model, the frequency of the shapes that never use its GPUs."""
    accepted = shapes["models"] >> np.arange(models)[:, None] & 1
    return np.asarray((shapes["frequency"] * ((shapes["milli"] == 0) | (accepted == 0))).sum(axis=1))


def _weights(workload: Workload, settings: Settings) -> dict[_Shape, float]:
    weights: dict[_Shape, float] = defaultdict(float)
    for pod, count in zip(workload.examples, np.bincount(workload.request_of).tolist(), strict=True):
        if pod.num_gpu or settings.typical_cpu_pods:
            extra = pod.num_gpu * max(settings.gpu_weight, 0) if pod.gpu_milli == WHOLE_GPU else 0
            shape = (pod.scored_cpu, pod.gpu_milli, pod.num_gpu, pod.gpu_spec if pod.num_gpu else "")
            weights[shape] += count * (1 + extra)
    return weights


def _frequencies(weights: dict[_Shape, float], settings: Settings) -> list[tuple[_Shape, float]]:
    ranked = sorted(((weight, shape) for shape, weight in weights.items()), reverse=True)
    total = sum(weight for weight, _ in ranked)
    threshold = settings.popularity_threshold if settings.popularity_threshold > 0 else 60
    step = settings.increase_step if settings.increase_step > 0 else 10
    taken, covered = 0, 0.0
    while taken < len(ranked) and covered < threshold * total / 100:
        for weight, _ in ranked[taken : taken + step]:
            covered += weight
        taken += step
    share = covered / total if taken < len(ranked) else 1.0
    return [(shape, weight / total / share) for weight, shape in ranked[:taken]]
