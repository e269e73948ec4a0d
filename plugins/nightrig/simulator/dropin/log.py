"""The log of a run, in the form that the paper's analysis script reads."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from nightrig.simulator.engine.records import PLACED
from nightrig.simulator.engine.scheduler import Batch
from nightrig.simulator.model import WHOLE_GPU, Node, Pod
from nightrig.simulator.result import Phase, Result

_RULE = "=" * 46


def render(result: Result) -> str:
    start = f'time="{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}" level=info'
    # The script cuts a literal \n off the messages that it splits, but takes this one for a number to its end.
    lines = [f'{start} msg="Number of original workload pods: {len(result.first.queue.workload.pods)}"']
    for message in _messages(result):
        quoted = json.dumps(message + "\n", ensure_ascii=False)
        lines.append(f"{start} msg={quoted}" if message else start)
    return "\n".join(lines) + "\n"


def ranked_name(rank: int, node: Node) -> str:
    return f"{rank:04}-{node.name}"


def _messages(result: Result) -> Iterator[str]:
    nodes = result.phases["InitSchedule"].nodes
    for step in result.story:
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
        arrived, used_nodes, their_gpus, free, fragmented, out_of_reach = sample
        fragmented, q124 = max(0.0, fragmented), max(0.0, fragmented - out_of_reach)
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
    yield _RULE


def _shape(pod: Pod) -> str:
    models = pod.gpu_spec or ("ANY" if pod.num_gpu else "NONE")
    return f"<CPU: {pod.scored_cpu / 1000:6.2f}, GPU: {pod.num_gpu} x {{{pod.gpu_milli:<4}}}m ({models})>"
