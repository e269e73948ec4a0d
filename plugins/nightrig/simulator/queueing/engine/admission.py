"""Admit jobs against quota, in the cycles of Kueue's `pkg/scheduler/scheduler.go`.

In a cycle each queue of a cohort nominates one job, all against the same usage. They then take turns: those that
borrow last, then by priority, then by age. Cycles repeat until one changes nothing.
"""

from nightrig.simulator.engine.jit import linked
from nightrig.simulator.engine.records import Array, Record
from nightrig.simulator.queueing.engine import backlog, flavors, heap, preemption, quota
from nightrig.simulator.queueing.engine.backlog import total
from nightrig.simulator.queueing.engine.records import ALL, ANY, LAST, NEVER, NONE, ORDER_BITS, RESOURCES, Admission


@linked
def enqueue(state: Admission, number: int) -> None:
    job = state.jobs[number]
    backlog.add(state.backlog, job.quota_class, number, (job.rank << ORDER_BITS) + number)
    state.queues[job.queue].exhausted = False


@linked
def release(state: Admission, number: int) -> None:
    """Give back an admitted job's quota."""
    job = state.jobs[number]
    _hold(state, job, -1)
    level = state.levels[job.level]
    _link(state.jobs, level, job.newer, job.older)
    if level.latest == number:
        level.latest = job.newer
    root = state.queues[state.queues[job.queue].root]
    for peer in range(root.first_queue, root.end_queue):
        state.queues[peer].exhausted = False


@linked
def settle(state: Admission, root: Record, now: int) -> None:
    """Run the cycles of a cohort, or of a queue that is in none."""
    changed = True
    while changed:
        changed, count = False, _nominate_all(state, root)
        for turn in range(count):
            changed |= _take_turn(state, state.queues[state.turns[turn]], now)
        for turn in range(count):
            if state.queues[state.turns[turn]].reserving:
                _reserve(state, state.queues[state.turns[turn]], -1)
    for number in range(root.first_queue, root.end_queue):
        queue = state.queues[number]
        if queue.strict:
            if queue.head != NONE:
                state.jobs[queue.head].at_head += now - queue.head_since
            queue.head, queue.head_since = backlog.first_job(state.backlog.tree, number), now


@linked
def _nominate_all(state: Admission, root: Record) -> int:
    """Fill `turns` with the queues that have a nominee, and return their number."""
    queues, turns, links = state.queues, state.turns, state.backlog.links
    count = victims = 0
    for number in range(root.first_queue, root.end_queue):
        queue = queues[number]
        if queue.exhausted or state.backlog.tree[number].key == LAST or victims + len(state.jobs) > len(state.victims):
            continue
        queue.first_victim = victims
        if _nominate(state, number):
            turn, victims, order = count, queue.end_victim, (queue.borrow, links[queue.nominee].key)
            while turn and order < (queues[turns[turn - 1]].borrow, links[queues[turns[turn - 1]].nominee].key):
                turns[turn] = turns[turn - 1]
                turn -= 1
            turns[turn] = number
            count += 1
    return count


@linked
def _nominate(state: Admission, number: int) -> bool:
    """Nominate a StrictFIFO queue's head, or a BestEffortFIFO queue's first job that can be admitted."""
    queue = state.queues[number]
    preempts = queue.within != NEVER or queue.reclaim != NEVER
    queue.nominee = backlog.first_job(state.backlog.tree, number)
    while queue.nominee != NONE:
        job = state.jobs[queue.nominee]
        if preempts or not queue.strict:
            preemption.update_reach(state, job)
        hopeful = queue.strict or flavors.within_reach(
            state, number, job.size, state.backlog.tree[job.quota_class].any_of
        )
        if hopeful and flavors.assign(state, job) and (queue.strict or not flavors.is_stuck(queue)):
            _plan_reservation(state, queue, job)
            return True
        if queue.strict:
            return False
        queue.nominee = _next_within_reach(state, number, state.backlog.links[queue.nominee].key)
    queue.exhausted = True
    return False


@linked
def _next_within_reach(state: Admission, number: int, after: int) -> int:
    """Return the first job that heads its class, has a key above `after`, and may be within the queue's reach."""
    tree, index, best, lowest = state.backlog.tree, number, NONE, LAST
    while index != NONE:
        branch = tree[index]
        promising = branch.key < lowest and flavors.within_reach(state, number, branch.least, branch.any_of)
        if promising and branch.child == NONE and branch.key > after:
            best, lowest = branch.first, branch.key
        index = backlog.following(tree, index, promising)
    return best


@linked
def _take_turn(state: Admission, queue: Record, now: int) -> bool:
    """Admit the nominee or evict its victims, if the turns before it have left room. Return whether it did."""
    job, first, end = state.jobs[queue.nominee], queue.first_victim, queue.end_victim
    if flavors.is_stuck(queue):
        if queue.reclaim != ANY:  # It could not take back what others were given now.
            _reserve(state, queue, 1)
        return False
    for index in range(first, end):
        if not state.jobs[state.victims[index]].admitted:
            return False
    preemption.charge_victims(state, first, end, -1)
    fitting = quota.fits(state.quotas, queue, job, ALL, True)
    preemption.charge_victims(state, first, end, 1)
    if not fitting:
        return False
    heap.push(state.changed, queue.nominee, queue.nominee)
    for index in range(first, end):
        victim = state.victims[index]
        release(state, victim)
        enqueue(state, victim)
        state.jobs[victim].preemptions += 1
        heap.push(state.changed, victim, victim)
    job.tries += first < end
    if first < end and queue.strict:  # It competes again in the next cycle.
        _reserve(state, queue, 1)
    else:
        _admit(state, queue.nominee, now)
    return True


@linked
def _admit(state: Admission, number: int, now: int) -> None:
    job = state.jobs[number]
    level, root = state.levels[job.level], state.queues[state.queues[job.queue].root]
    backlog.remove(state.backlog, job.quota_class, number)
    _hold(state, job, 1)
    root.admissions += 1
    job.admitted_at, job.turn = now, root.admissions
    newer = level.latest if level.latest != NONE and state.jobs[level.latest].admitted_at == now else NONE
    _link(state.jobs, level, number, level.newest if newer == NONE else state.jobs[newer].older)
    _link(state.jobs, level, newer, number)
    level.latest = number


@linked
def _link(jobs: Array, level: Record, newer: int, older: int) -> None:
    if older != NONE:
        jobs[older].newer = newer
    if newer != NONE:
        jobs[newer].older = older
    else:
        level.newest = older


@linked
def _hold(state: Admission, job: Record, sign: int) -> None:
    job.admitted = sign > 0
    quota.charge(state.quotas, state.queues, job, sign)
    for resource in range(RESOURCES):
        if job.columns[resource] != NONE:
            state.held[job.level, job.columns[resource]] += sign * total(job.size, resource)


@linked
def _plan_reservation(state: Admission, queue: Record, job: Record) -> None:
    """Set what the nominee may keep from later turns: its request or, without victims, what its limits allow."""
    for resource in range(RESOURCES):
        amount = 0 if job.columns[resource] == NONE else total(job.size, resource)
        if amount and queue.end_victim == queue.first_victim:
            own = state.quotas[queue.quotas + job.columns[resource]]
            amount = max(0, min(amount, own.nominal - own.usage + own.borrowing_limit * (queue.borrow > 0)))
        queue.reserved[resource] = amount


@linked
def _reserve(state: Admission, queue: Record, sign: int) -> None:
    queue.reserving = sign > 0
    for resource in range(RESOURCES):
        column = state.jobs[queue.nominee].columns[resource]
        quota.use(state.quotas, queue.quotas + column, sign * queue.reserved[resource])
