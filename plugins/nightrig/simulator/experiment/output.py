"""What a run prints and logs: a summary for people, JSON, and the log that the paper's analysis script reads."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from nightrig.simulator.engine.records import PLACED
from nightrig.simulator.engine.scheduler import Batch
from nightrig.simulator.model import WHOLE_GPU, Node, Pod
from nightrig.simulator.result import Phase, Result
from nightrig.simulator.settings import Settings

SNAPSHOT_PHASES = ("InitSchedule", "PostDeschedule")


def summary_text(result: Result) -> str:
    queue = result.first.queue
    lines = [
        f"{len(queue.sources):,} pods on {len(queue.workload.cluster.nodes):,} nodes "
        f"with {result.gpus:,} GPUs: a load of {result.load:.1f}%",
        "",
        f"{'Phase':<20}{'GPU allocated':>15}{'CPU allocated':>15}{'Free GPUs':>11}{'Fragmented':>12}",
    ]
    for phase in result.phases.values():
        percent = {name: 100 * used / (total or 1) for name, (used, total) in phase.allocation.items()}
        gpu, cpu = percent["MilliGpu"], percent["MilliCpu"]
        free, fragmented = (phase.fragmentation[name] / WHOLE_GPU for name in ("idle_gpu_milli", "frag_gpu_milli"))
        lines.append(f"{phase.tag:<20}{gpu:>14.2f}%{cpu:>14.2f}%{free:>11,.1f}{fragmented:>12,.1f}")
    lines.append("")
    if len(result.victims):
        lines.append(f"Evicted pods: {len(result.victims):,}")
    lines.append(f"Unscheduled pods: {result.unscheduled:,}")
    lines += [f"{count:>9,}  {reason}" for reason, count in Counter(result.failures).most_common()]
    return "\n".join(lines)


def summary_json(result: Result, settings: Settings) -> dict[str, Any]:
    """Return the result as JSON. A pod's name has its namespace only where two pods share the name."""
    uses = Counter(pod.name for pod in result.first.queue.pods)
    names = {pod.key: pod.name if uses[pod.name] == 1 else pod.key for pod in result.first.queue.pods}
    summary = {
        "deterministic": "Random" not in settings.enabled and settings.device_rule != "random",
        "phases": {tag: _phase_json(phase, names) for tag, phase in result.phases.items()},
        "unscheduled": result.unscheduled,
        "node_order": [node.name for node in result.phases["InitSchedule"].nodes],
    }
    if settings.deschedule:
        summary["evicted"] = [names[pod.key] for pod in result.evicted]
    return summary


def _phase_json(phase: Phase, names: dict[str, str]) -> dict[str, Any]:
    amounts = phase.fragmentation
    summary: dict[str, Any] = {
        # The paper's simulator calls the CPU in use "left".
        "allocation": {name.replace("Cpu", "CpuLeft"): list(pair) for name, pair in phase.allocation.items()},
        "fragmentation_gpus": {name: round(amount / WHOLE_GPU, 2) for name, amount in amounts.items()},
        "fragmentation_percent": {name: round(phase.percent_of_free(amount), 2) for name, amount in amounts.items()},
    }
    if phase.tag != "PostEviction":
        summary["frag_milli"] = round(amounts["frag_gpu_milli"], 2)
    if phase.tag in SNAPSHOT_PHASES:
        placements = {names[pod.key]: f"{node.name}:{'-'.join(map(str, gpus))}" for pod, node, gpus in phase.placed}
        summary["placements"] = dict(sorted(placements.items()))
    return summary


def log_text(result: Result) -> str:
    start = f'time="{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}" level=info'
    # The script expects each message to end in a literal \n, except this one, whose end it parses as a number.
    lines = [f'{start} msg="Number of original workload pods: {len(result.first.queue.workload.pods)}"']
    for message in _messages(result):
        quoted = json.dumps(message + "\n", ensure_ascii=False)
        lines.append(f"{start} msg={quoted}" if message else start)
    return "\n".join(lines) + "\n"


def ranked_name(rank: int, node: Node) -> str:
    return f"{rank:04}-{node.name}"


def _messages(result: Result) -> Iterator[str]:
    nodes = result.phases["InitSchedule"].nodes
    for step in result.steps:
        if isinstance(step, Batch):
            yield from _events(step, nodes, result.gpus)
            continue
        if step.tag != "PostDeschedule" and (failed := step.failed):
            yield "Failed Pods in detail:"
            yield from (f"  {pod.key}: {_shape(pod)}" for pod in failed)
            yield ""
        yield from _analysis(step)
    if result.unscheduled:
        yield f"there are {result.unscheduled} unscheduled pods"


def _events(batch: Batch, nodes: Sequence[Node], gpus: int) -> Iterator[str]:
    placements = batch.placements.tolist()
    for number, (event, sample) in enumerate(zip(batch.events.tolist(), batch.samples.tolist(), strict=True)):
        position = max(event, ~event)
        pod, (_, outcome, rank, _) = batch.queue.pods[position], placements[position]
        yield f"[{number}] attempt to {'create' if event >= 0 else 'delete'} pod({pod.key})"
        if event >= 0 and outcome >= PLACED:
            yield f"pod({pod.key}) is scheduled to node({ranked_name(rank, nodes[rank])})"
        elif event >= 0:
            yield f"[deletePod] attempt to delete a non-scheduled pod({pod.key})"
            yield f"[{number}] failed to schedule pod({pod.key}): {_shape(pod)}"
        arrived, used_nodes, their_gpus, free, fragmented, unusable = sample
        fragmented, q124 = max(0.0, fragmented), max(0.0, fragmented - unusable)
        yield (
            f"[Report]; Frag amount: {fragmented:.2f}; Frag ratio: {100 * fragmented / (free or 1):.2f}%; "
            f"Q124 ratio: {100 * q124 / (free or 1):.2f}%; (origin)"
        )
        yield (
            f"[Alloc]; Used nodes: {used_nodes}; Used GPUs: {their_gpus}; "
            f"Used GPU Milli: {WHOLE_GPU * gpus - free}; Total GPUs: {gpus}; Arrived GPU Milli: {arrived}"
        )


def _analysis(phase: Phase) -> Iterator[str]:
    yield f"========== Cluster Analysis Results ({phase.tag}) =========="
    yield "Allocation Ratio:"
    for name, (used, total) in phase.allocation.items():
        yield f"    {name:<8}: {100 * used / (total or 1):4.1f}% ({used}/{total})"
    for name, amount in phase.fragmentation.items():
        if name == "idle_gpu_milli":
            yield "-" * 20
        yield f"{name:<13}: {amount / 1000:6.2f} x 10^3 ({phase.percent_of_free(amount):5.2f}%)"
    yield "=" * 46


def _shape(pod: Pod) -> str:
    models = pod.gpu_spec or ("ANY" if pod.num_gpu else "NONE")
    return f"<CPU: {pod.scored_cpu / 1000:6.2f}, GPU: {pod.num_gpu} x {{{pod.gpu_milli:<4}}}m ({models})>"
