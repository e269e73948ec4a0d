"""Whom a job preempts, as in Kueue's `pkg/scheduler/preemption` without fair sharing.

Candidates come in three phases: those in queues that borrow what the job's own side of the cohort is entitled to, then
those of other borrowing queues, then those of its own queue. Within a phase the lowest priority goes first, and then
the latest admission, and among those of one instant the first admitted.

`wanted` is the set of resources that must fit, and `short` the set of those that do not yet.
"""

from nightrig.simulator.engine.jit import linked
from nightrig.simulator.engine.records import Array, Record
from nightrig.simulator.queueing.engine import quota
from nightrig.simulator.queueing.engine.backlog import total
from nightrig.simulator.queueing.engine.records import ANY, LOWER, NEVER, NONE, RESOURCES, UNLIMITED, Admission

_ENTITLED, _OTHER_QUEUE, _OWN_QUEUE, _NO_CANDIDATE = range(4)
_MAX_TRIES = 10  # Kueue can preempt in circles, and at one instant of a replay that would never end.


@linked
def find_victims(state: Admission, job: Record, wanted: int, short: int) -> int:
    """Put a small set of jobs whose eviction makes room at the queue's `first_victim`, and return where they end."""
    queue = state.queues[job.queue]
    end = queue.first_victim
    for resource in range(RESOURCES):
        column = job.columns[resource]
        if short >> resource & 1 and total(job.size, resource) > state.quotas[queue.quotas + column].reach:
            return int(end)
    if job.tries >= _MAX_TRIES:
        return int(end)
    first_phase = _start_search(state, job, wanted, short, False)
    forbidden = queue.borrow_ceiling == -UNLIMITED
    only_borrowing = first_phase >= _OWN_QUEUE or (forbidden and quota.excess(state.quotas, queue, job, short) >= 0)
    borrowing = only_borrowing or not forbidden or first_phase == _ENTITLED
    for _ in range(1 if only_borrowing else 2):
        if end == queue.first_victim and _start_search(state, job, wanted, short, borrowing) != _NO_CANDIDATE:
            end = _take_until_it_fits(state, job, wanted, short, borrowing)
        borrowing = not borrowing
    return int(end)


@linked
def charge_victims(state: Admission, first: int, end: int, sign: int) -> None:
    for index in range(first, end):
        quota.charge(state.quotas, state.queues, state.jobs[state.victims[index]], sign)


@linked
def _take_until_it_fits(state: Admission, job: Record, wanted: int, short: int, borrowing: bool) -> int:
    """Take candidates until the job fits, and then spare, from the last to the first, all that it does not need."""
    queue, victims = state.queues[job.queue], state.victims
    end, fitting = queue.first_victim, False
    while not fitting:
        victim = _take_candidate(state, job, short)
        if victim == NONE:
            break
        quota.charge(state.quotas, state.queues, state.jobs[victim], -1)
        victims[end] = victim
        end += 1
        fitting = quota.fits(state.quotas, queue, job, wanted, borrowing)
    for index in range(end - 1, queue.first_victim - 1, -1):
        spared = state.jobs[victims[index]]
        quota.charge(state.quotas, state.queues, spared, 1)
        if fitting and not quota.fits(state.quotas, queue, job, wanted, borrowing):
            quota.charge(state.quotas, state.queues, spared, -1)
        else:
            end -= 1
            victims[index] = victims[end]
    charge_victims(state, queue.first_victim, end, 1)
    return int(end)


@linked
def _start_search(state: Admission, job: Record, wanted: int, short: int, borrowing: bool) -> int:
    """Give each queue of the cohort its phase and its first candidate. Return the first phase that has one."""
    own = state.queues[job.queue]
    entitled, root = _entitled_ancestor(state.quotas, state.queues, job, wanted), state.queues[own.root]
    first_phase = _NO_CANDIDATE
    for number in range(root.first_queue, root.end_queue):
        queue = state.queues[number]
        if number == job.queue:
            queue.phase, queue.ceiling = _OWN_QUEUE, _ceiling(own.within, job)
        else:
            queue.phase = _OTHER_QUEUE if entitled.first_queue <= number < entitled.end_queue else _ENTITLED
            queue.ceiling = _ceiling(own.reclaim, job)
            if borrowing and queue.phase == _OTHER_QUEUE:
                queue.ceiling = min(queue.ceiling, own.borrow_ceiling, job.priority - 1)
        queue.candidate = NONE
        if _may_take_from(state.quotas, state.queues, number, job, short):
            queue.candidate = _next_candidate(state.jobs, state.levels, queue, job, short)
        if queue.candidate != NONE:
            first_phase = min(first_phase, queue.phase)
    return first_phase


@linked
def _take_candidate(state: Admission, job: Record, short: int) -> int:
    root = state.queues[state.queues[job.queue].root]
    best, lowest = NONE, (_NO_CANDIDATE, 0, 0, 0)
    for number in range(root.first_queue, root.end_queue):
        queue = state.queues[number]
        if queue.candidate != NONE and _may_take_from(state.quotas, state.queues, number, job, short):
            other = state.jobs[queue.candidate]
            order = (queue.phase, other.priority - job.priority, -other.admitted_at, other.turn)
            if order < lowest:
                best, lowest = queue.candidate, order
    if best != NONE:
        queue = state.queues[state.jobs[best].queue]
        queue.candidate = _next_candidate(state.jobs, state.levels, queue, job, short)
    return best


@linked
def _next_candidate(jobs: Array, levels: Array, queue: Record, job: Record, short: int) -> int:
    """Return the queue's candidate after its present one, or its first if it has none."""
    level, number = queue.first_level - 1, NONE
    if queue.candidate != NONE:
        level, number = jobs[queue.candidate].level, jobs[queue.candidate].older
    while True:
        while number == NONE:
            level += 1
            if level == queue.end_level or levels[level].priority > queue.ceiling:
                return NONE
            number = levels[level].newest
        other = jobs[number]
        if level != job.level or other.arrival > job.arrival:
            for resource in range(RESOURCES):
                if short >> resource & 1 and other.columns[resource] == job.columns[resource]:
                    return number
        number = NONE if level == job.level and other.admitted_at <= job.arrival else other.older


@linked
def _entitled_ancestor(quotas: Array, queues: Array, job: Record, wanted: int) -> Record:
    """Return the job's queue or its nearest cohort that could take the job without borrowing, or else the root."""
    own = ancestor = queues[job.queue]
    for steps in range(own.depth):
        fitting = True
        for resource in range(RESOURCES):
            if wanted >> resource & 1 and job.columns[resource] != NONE:
                room = quota.headroom(quotas, own.quotas + job.columns[resource], steps)
                fitting = fitting and total(job.size, resource) <= room
        if fitting:
            break
        ancestor = queues[ancestor.parent]
    return ancestor


@linked
def _may_take_from(quotas: Array, queues: Array, number: int, job: Record, short: int) -> bool:
    """Return whether this queue borrows, and so does each cohort above it that the job is not under."""
    while not queues[number].first_queue <= job.queue < queues[number].end_queue:
        if quota.excess(quotas, queues[number], job, short) <= 0:
            return False
        number = queues[number].parent
    return True


@linked
def _ceiling(policy: int, job: Record) -> int:
    """Return the highest priority that the job may preempt."""
    if policy == NEVER:
        return -UNLIMITED
    return UNLIMITED if policy == ANY else int(job.priority - (policy == LOWER))


@linked
def update_reach(state: Admission, job: Record) -> None:
    """Set each `reach` of the job's queue: no more than this can be had by the job, or by any job behind it.

    It comes from sums, so that most jobs that cannot be admitted cost no search for victims.
    """
    queue, quotas = state.queues[job.queue], state.quotas
    for column in range(state.held.shape[1]):
        quotas[queue.quotas + column].reach = 0
    if queue.within > LOWER:
        _add_newer_equals(state.jobs, quotas, queue, job, state.levels[job.level].newest)
    for column in range(state.held.shape[1]):
        own = quotas[queue.quotas + column]
        if own.potential:
            for level in range(queue.first_level, queue.first_level if queue.within == NEVER else job.level):
                own.reach += state.held[level, column]
            own.reach = _reach(state, job, column, own.reach)


@linked
def _reach(state: Admission, job: Record, column: int, from_own_queue: int) -> int:
    queue, quotas = state.queues[job.queue], state.quotas
    index, entitled = queue.quotas + column, -UNLIMITED
    for steps in range(queue.depth):
        entitled = max(entitled, quota.headroom(quotas, index, steps))
    borrowing = free = quota.available(quotas, index)
    most = max(quotas[index].nominal, entitled)  # This bounds preemption within the queue too.
    if queue.reclaim == NEVER:
        entitled = -UNLIMITED
    if queue.borrow_ceiling != -UNLIMITED:
        borrowing += _held_by_borrowers(state, job, column, min(queue.borrow_ceiling, job.priority - 1))
        most = quotas[index].potential
    if entitled > borrowing and queue.reclaim == LOWER:
        entitled = min(entitled, free + _held_by_borrowers(state, job, column, job.priority - 1))
    return int(max(0, free, min(most, max(borrowing, entitled) + from_own_queue)))


@linked
def _add_newer_equals(jobs: Array, quotas: Array, queue: Record, job: Record, number: int) -> None:
    while number != NONE and jobs[number].admitted_at > job.arrival:
        other = jobs[number]
        for resource in range(RESOURCES):
            if other.arrival > job.arrival and other.columns[resource] != NONE:
                quotas[queue.quotas + other.columns[resource]].reach += total(other.size, resource)
        number = other.older


@linked
def _held_by_borrowers(state: Admission, job: Record, column: int, ceiling: int) -> int:
    """Return what jobs up to this priority hold of a column, in the other queues that borrow anything."""
    root, held = state.queues[state.queues[job.queue].root], 0
    for number in range(root.first_queue, root.end_queue):
        queue, borrows = state.queues[number], False
        for index in range(queue.quotas, queue.quotas + state.held.shape[1]):
            borrows |= state.quotas[index].usage > state.quotas[index].nominal
        if borrows and number != job.queue:
            for level in range(queue.first_level, queue.end_level):
                held += state.held[level, column] * (state.levels[level].priority <= ceiling)
    return held
