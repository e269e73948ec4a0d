"""A run's result in brief, for people and as JSON."""

from collections import Counter
from typing import Any

from nightrig.simulator.dropin import snapshots
from nightrig.simulator.model import WHOLE_GPU
from nightrig.simulator.result import Phase, Result
from nightrig.simulator.settings import Settings


def as_text(result: Result) -> str:
    queue = result.first.queue
    lines = [
        f"{len(queue.sources):,} pods on {len(queue.workload.cluster.nodes):,} nodes "
        f"with {result.gpus:,} GPUs: a load of {result.load:.1f}%",
        "",
        f"{'Phase':<20}{'GPU allocated':>15}{'CPU allocated':>15}{'Free GPUs':>11}{'Fragmented':>12}",
    ]
    for phase in result.phases.values():
        gpu, cpu = (
            100 * used / (total or 1) for used, total in map(phase.allocation.__getitem__, ("MilliGpu", "MilliCpu"))
        )
        free, fragmented = (phase.fragmentation[name] / WHOLE_GPU for name in ("idle_gpu_milli", "frag_gpu_milli"))
        lines.append(f"{phase.tag:<20}{gpu:>14.2f}%{cpu:>14.2f}%{free:>11,.1f}{fragmented:>12,.1f}")
    lines.append("")
    if len(result.victims):
        lines.append(f"Evicted pods: {len(result.victims):,}")
    lines.append(f"Unscheduled pods: {result.unscheduled:,}")
    lines += [f"{count:>9,}  {reason}" for reason, count in Counter(result.failures).most_common()]
    return "\n".join(lines)


def as_json(result: Result, settings: Settings) -> dict[str, Any]:
    """Pods go by their names, with the namespace only where two share a name."""
    uses = Counter(pod.name for pod in result.first.queue.pods)
    names = {pod.key: pod.name if uses[pod.name] == 1 else pod.key for pod in result.first.queue.pods}
    summary = {
        "deterministic": "Random" not in settings.enabled and settings.device_rule != "random",
        "phases": {tag: _phase(phase, names) for tag, phase in result.phases.items()},
        "unscheduled": result.unscheduled,
        "node_order": [node.name for node in result.phases["InitSchedule"].nodes],
    }
    if settings.deschedule:
        summary["evicted"] = [names[pod.key] for pod in result.evicted]
    return summary


def _phase(phase: Phase, names: dict[str, str]) -> dict[str, Any]:
    amounts = phase.fragmentation
    summary: dict[str, Any] = {
        # The paper's simulator calls the CPU in use "left".
        "allocation": {name.replace("Cpu", "CpuLeft"): list(pair) for name, pair in phase.allocation.items()},
        "fragmentation_gpus": {name: round(amount / WHOLE_GPU, 2) for name, amount in amounts.items()},
        "fragmentation_percent": {name: round(phase.percent_of_free(amount), 2) for name, amount in amounts.items()},
    }
    if phase.tag != "PostEviction":
        summary["frag_milli"] = round(amounts["frag_gpu_milli"], 2)
    if phase.tag in snapshots.PHASES:
        placements = {names[pod.key]: f"{node.name}:{'-'.join(map(str, gpus))}" for pod, node, gpus in phase.placed}
        summary["placements"] = dict(sorted(placements.items()))
    return summary
