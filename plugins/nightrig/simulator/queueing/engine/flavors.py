"""Which flavors a job gets, as in Kueue's `pkg/scheduler/flavorassigner`."""

from nightrig.simulator.engine.jit import linked
from nightrig.simulator.engine.records import Array, Record
from nightrig.simulator.queueing.engine import preemption, quota
from nightrig.simulator.queueing.engine.backlog import total
from nightrig.simulator.queueing.engine.records import (
    ALL,
    FIT,
    LAST,
    NO_FIT,
    NO_VICTIMS,
    NONE,
    PREEMPT,
    RECLAIM,
    RESOURCES,
    UNLIMITED,
    Admission,
)

_WEIGHT = 2**32  # More than any mode or height.
_MAX_ATTEMPTS = 100  # Several resource groups with many flavors each can have millions of combinations.


@linked
def assign(state: Admission, job: Record) -> bool:
    """Set the job's flavors and its queue's `borrow`, `short` and victims. Return False if no flavor could take it.

    A job that is short and has no victims is tried again with the flavors after those at which the search stopped.
    If none of them helps, its first assignment stands.
    """
    queue = state.queues[job.queue]
    _rewind(queue)
    found, attempts = _assign_groups(state, job), 1
    while found and is_stuck(queue) and _has_untried_flavors(queue) and attempts < _MAX_ATTEMPTS:
        found, attempts = _assign_groups(state, job), attempts + 1
    if attempts > 1 and (not found or is_stuck(queue)):
        _rewind(queue)
        return _assign_groups(state, job)
    return found


@linked
def is_stuck(queue: Record) -> bool:
    """Return whether the queue's nominee is short of quota and has no victims."""
    return bool(queue.short != 0 and queue.end_victim == queue.first_victim)


@linked
def _rewind(queue: Record) -> None:
    for group in range(RESOURCES):
        queue.next_flavor[group] = 0


@linked
def _has_untried_flavors(queue: Record) -> bool:
    untried = False
    for group in range(RESOURCES):
        untried |= queue.next_flavor[group] > 0
    return untried


@linked
def _assign_groups(state: Admission, job: Record) -> bool:
    queue = state.queues[job.queue]
    queue.borrow = queue.short = 0
    for group in range(RESOURCES):
        resources = _requested(job.size, queue.groups[group])
        if resources and not _assign_group(state, job, group, resources):
            return False
    queue.end_victim = preemption.find_victims(state, job, ALL, queue.short) if queue.short else queue.first_victim
    return True


@linked
def _assign_group(state: Admission, job: Record, group: int, resources: int) -> bool:
    queue, flavors = state.queues[job.queue], state.flavors[job.queue, group]
    best, best_preference, best_borrow, best_short = NONE, -LAST, 0, 0
    first, queue.next_flavor[group] = queue.next_flavor[group], 0
    for position in range(first, len(flavors)):
        if flavors[position] == NONE:
            break
        if group == queue.model_group and state.choices[job.first_choice + position] == NONE:
            continue
        _set_flavor(job, resources, flavors[position])
        preference, final, borrow, short = _try_flavor(state, job, resources)
        if final or preference > best_preference:
            best, best_preference, best_borrow, best_short = position, preference, borrow, short
        if final:
            if position + 1 < len(flavors) and flavors[position + 1] != NONE:
                queue.next_flavor[group] = position + 1
            break
    if best == NONE:
        return False
    _set_flavor(job, resources, flavors[best])
    if group == queue.model_group:
        job.choice = best
    queue.borrow, queue.short = max(queue.borrow, best_borrow), queue.short | best_short
    return True


@linked
def _try_flavor(state: Admission, job: Record, resources: int) -> tuple[int, bool, int, int]:
    """Return how good the flavor's worst resource is, whether to stop there, how far it borrows, and what is short."""
    queue = state.queues[job.queue]
    worst, final, most_borrow, short = LAST, True, 0, 0
    for resource in range(RESOURCES):
        if resources >> resource & 1:
            mode, borrow = _try_resource(state, job, resource)
            if mode == NO_FIT:
                return -LAST, False, 0, 0
            most_borrow, short = max(most_borrow, borrow), short | (mode != FIT) << resource
            preference = mode - borrow * _WEIGHT if queue.avoid_borrowing else mode * _WEIGHT - borrow
            if preference < worst:
                worst = preference
                final = mode == FIT or (mode != NO_VICTIMS and queue.stop_at_preempt)
                final = final and (borrow == 0 or queue.stop_at_borrow)
    return worst, final, most_borrow, short


@linked
def _try_resource(state: Admission, job: Record, resource: int) -> tuple[int, int]:
    """Return what it takes to fit this resource alone, and the height of the cohort that it then borrows from."""
    queue, quotas = state.queues[job.queue], state.quotas
    index, amount = queue.quotas + job.columns[resource], total(job.size, resource)
    lender = quota.lender(quotas, index, amount)
    if amount <= quota.available(quotas, index):
        return FIT, lender.height
    may_preempt = amount <= quotas[index].nominal or lender.parent != NONE or queue.borrow_ceiling != -UNLIMITED
    if amount > quotas[index].potential or not may_preempt:
        return NO_FIT, 0
    first, end = queue.first_victim, preemption.find_victims(state, job, 1 << resource, 1 << resource)
    mode = RECLAIM if end > first else NO_VICTIMS
    for victim in range(first, end):
        if state.jobs[state.victims[victim]].queue == job.queue:
            mode = PREEMPT
    preemption.charge_victims(state, first, end, -1)
    height = quota.lender(quotas, index, amount).height
    preemption.charge_victims(state, first, end, 1)
    return mode, height


@linked
def within_reach(state: Admission, number: int, size: Array, choices: int) -> bool:
    """Return whether each group of this queue has a flavor whose `reach` covers the size."""
    queue = state.queues[number]
    for group in range(RESOURCES):
        flavors, resources = state.flavors[number, group], _requested(size, queue.groups[group])
        found, position = not resources, 0
        while not found and position < len(flavors) and flavors[position] != NONE:
            found = group != queue.model_group or choices >> position & 1 == 1
            for resource in range(RESOURCES):
                reach = state.quotas[queue.quotas + flavors[position] + resource].reach
                found = found and (not resources >> resource & 1 or total(size, resource) <= reach)
            position += 1
        if not found:
            return False
    return True


@linked
def _requested(size: Array, resources: int) -> int:
    for resource in range(RESOURCES):
        resources &= ~((size[resource] == 0) << resource)
    return resources


@linked
def _set_flavor(job: Record, resources: int, first_column: int) -> None:
    for resource in range(RESOURCES):
        if resources >> resource & 1:
            job.columns[resource] = first_column + resource
