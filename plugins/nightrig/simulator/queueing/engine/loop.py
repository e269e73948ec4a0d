"""The event loop. At each instant jobs end, then jobs arrive, then the queues admit, and then admitted jobs start."""

from typing import Any

from nightrig.simulator.engine import scheduler
from nightrig.simulator.engine.jit import entry, linked, outermost
from nightrig.simulator.engine.records import Array, Record
from nightrig.simulator.engine.scheduler import LoopState
from nightrig.simulator.queueing.engine import admission, heap, placement, timeline
from nightrig.simulator.queueing.engine.backlog import total
from nightrig.simulator.queueing.engine.heap import Heap
from nightrig.simulator.queueing.engine.placement import Placement
from nightrig.simulator.queueing.engine.records import CPU, GPU, LAST, NONE, ORDER_BITS, Admission
from nightrig.simulator.queueing.engine.timeline import CPUS, GPUS, PENDING, QUEUED, Timeline

_STEPS = 20_000  # In one call of compiled code, which Ctrl-C cannot interrupt.


def run(queues: Admission, nodes: Placement, cluster: LoopState, history: Timeline) -> None:
    """Replay all jobs. The first arrives at time 0 or later."""
    touched, progress = heap.new(len(queues.queues)), (0, 0, 0)
    while progress[0] < len(queues.jobs) or nodes.running.entries["item"][0]:
        progress = _run_steps(queues, nodes, cluster, history, touched, *progress)


@entry
def _run_steps(*arguments: Any) -> tuple[int, int, int]:
    return _steps(*arguments)


@outermost
def _steps(
    queues: Admission,
    nodes: Placement,
    cluster: LoopState,
    history: Timeline,
    touched: Heap,
    arrived: int,
    now: int,
    turn: int,
) -> tuple[int, int, int]:
    """Go through some instants, and return the last three arguments for the next call."""
    jobs, running, levels = queues.jobs, nodes.running.entries, history.levels
    if not arrived:
        for rank in range(len(cluster.nodes)):
            scheduler.refresh(cluster, rank)
    for _ in range(_STEPS):
        then = min(jobs[arrived].arrival if arrived < len(jobs) else LAST, running[1].key if running[0].item else LAST)
        if then == LAST:
            break
        timeline.record(history, now, then)
        placement.count_fragmentation(nodes.backlog.tree, nodes.capacity.free, then - now)
        now = then
        while running[0].item and running[1].key == now:
            number = running[1].item
            _stop(nodes, cluster, levels, number)
            admission.release(queues, number)
            _touch(touched, queues.queues[jobs[number].queue])
        while arrived < len(jobs) and jobs[arrived].arrival == now:
            admission.enqueue(queues, arrived)
            _touch(touched, queues.queues[jobs[arrived].queue])
            levels[QUEUED] += 1
            arrived += 1
        while touched.entries[0].item:
            admission.settle(queues, queues.queues[_pop(touched)], now)
        while queues.changed.entries[0].item:
            turn += 1
            _follow_admission(queues.choices, nodes, cluster, levels, _pop(queues.changed), now, turn)
        _start_what_fits(nodes, cluster, levels, now)
    return arrived, now, turn


@linked
def _follow_admission(
    choices: Array, nodes: Placement, cluster: LoopState, levels: Array, number: int, now: int, turn: int
) -> None:
    """Take a job that was preempted off the nodes or out of their backlog, and hand over one that was admitted."""
    job = nodes.jobs[number]
    job.tries = 0
    if job.node_class != NONE:
        if job.running:
            job.lost += now - job.start
            _stop(nodes, cluster, levels, number)
        else:
            placement.leave_backlog(nodes.backlog, job, number)
            job.for_nodes += now
            levels[PENDING] -= 1
        job.node_class = NONE
        levels[QUEUED] += 1
    if job.admitted:
        job.node_class = choices[job.first_choice + job.choice]
        job.for_nodes -= now
        heap.push(nodes.admitted, number, (job.rank << ORDER_BITS) + turn)
        levels[QUEUED] -= 1
        levels[PENDING] += 1


@linked
def _start_what_fits(nodes: Placement, cluster: LoopState, levels: Array, now: int) -> None:
    while True:
        number = placement.next_to_start(nodes)
        if number == NONE:
            return
        job = nodes.jobs[number]
        job.start = now
        job.for_nodes += now
        placement.move_pods(nodes, cluster, job, 1)
        heap.push(nodes.running, number, now + job.duration)
        levels[PENDING] -= 1
        _count_use(levels, job, 1)


@linked
def _stop(nodes: Placement, cluster: LoopState, levels: Array, number: int) -> None:
    placement.move_pods(nodes, cluster, nodes.jobs[number], -1)
    heap.remove(nodes.running, number)
    _count_use(levels, nodes.jobs[number], -1)


@linked
def _count_use(levels: Array, job: Record, sign: int) -> None:
    levels[GPUS] += sign * total(job.size, GPU)
    levels[CPUS] += sign * total(job.size, CPU)


@linked
def _touch(touched: Heap, queue: Record) -> None:
    heap.push(touched, queue.root, queue.root)


@linked
def _pop(items: Heap) -> int:
    item = items.entries[1].item
    heap.remove(items, item)
    return int(item)
