"""Quota in a tree of cohorts, as in Kueue's `pkg/cache/scheduler/resource_node.go`. `index` is that of a QUOTA."""

from nightrig.simulator.engine.jit import linked
from nightrig.simulator.engine.records import Array, Record
from nightrig.simulator.queueing.engine.backlog import total
from nightrig.simulator.queueing.engine.records import LAST, NONE, RESOURCES


@linked
def available(quotas: Array, index: int) -> int:
    """Return what a queue can still take, of its own and by borrowing."""
    quota, limit, own = quotas[index], LAST, 0
    while quota.parent != NONE:
        limit = min(limit, own + quota.nominal + quota.borrowing_limit - quota.usage)
        own += max(0, quota.kept - quota.usage)
        quota = quotas[quota.parent]
    return int(min(limit, own + quota.nominal - quota.usage))


@linked
def headroom(quotas: Array, index: int, steps: int) -> int:
    """Return what a queue can take before its ancestor, this many steps up, would have to borrow."""
    quota, own = quotas[index], 0
    for _ in range(steps):
        own += max(0, quota.kept - quota.usage)
        quota = quotas[quota.parent]
    return int(quota.nominal - quota.usage + own * (quota.usage <= quota.nominal))


@linked
def lender(quotas: Array, index: int, amount: int) -> Record:
    """Return the quota of the nearest queue or cohort that has the amount unused, or else that of the root."""
    quota = quotas[index]
    while quota.usage + amount > quota.nominal and quota.parent != NONE:
        amount -= max(0, quota.kept - quota.usage)
        quota = quotas[quota.parent]
    return quota


@linked
def use(quotas: Array, index: int, amount: int) -> None:
    """Add to the usage, or with a negative amount take from it."""
    while index != NONE and amount:
        quota = quotas[index]
        before = max(0, quota.usage - quota.kept)
        quota.usage += amount
        index, amount = quota.parent, max(0, quota.usage - quota.kept) - before


@linked
def charge(quotas: Array, queues: Array, job: Record, sign: int) -> None:
    """Add a job's usage (`sign` 1), or take it away (-1)."""
    for resource in range(RESOURCES):
        if job.columns[resource] != NONE:
            use(quotas, queues[job.queue].quotas + job.columns[resource], sign * total(job.size, resource))


@linked
def fits(quotas: Array, queue: Record, job: Record, resources: int, may_borrow: bool) -> bool:
    """Return whether the job's flavors have room for these of its resources."""
    for resource in range(RESOURCES):
        if resources >> resource & 1 and job.columns[resource] != NONE:
            index, amount = queue.quotas + job.columns[resource], total(job.size, resource)
            if amount > available(quotas, index):
                return False
            if not may_borrow and quotas[index].usage + amount > quotas[index].nominal:
                return False
    return True


@linked
def excess(quotas: Array, queue: Record, job: Record, resources: int) -> int:
    """Return the most that a queue or cohort is above its nominal quota, in the job's flavors of these resources."""
    most = -LAST
    for resource in range(RESOURCES):
        if resources >> resource & 1:
            quota = quotas[queue.quotas + job.columns[resource]]
            most = max(most, quota.usage - quota.nominal)
    return most
