"""The layouts of what a replay's compiled code reads and writes. Times are in microseconds.

Jobs are numbered in the order of their arrival.
"""

from typing import NamedTuple

import numpy as np

from nightrig.simulator.engine.records import Array
from nightrig.simulator.queueing.engine.heap import Heap

NONE = -1
LAST = 2**63 - 1  # After any key or time.
UNLIMITED = 2**50
ORDER_BITS = 40  # A job's key in a backlog is the rank of its priority, shifted by these, plus its turn.

# A size is one pod's milli-GPU, milli-CPU and MiB, and then the number of pods. A set of resources has a bit for each.
RESOURCES = 4
GPU, CPU, MEMORY, PODS = range(RESOURCES)
ALL = 2**RESOURCES - 1
SIZE = ("i4", (RESOURCES,))

# Whom a queue may preempt.
NEVER, LOWER, LOWER_OR_NEWER, ANY = range(4)

# What it takes for a request to fit its quota, worst first.
NO_FIT, NO_VICTIMS, PREEMPT, RECLAIM, FIT = range(5)

JOB = np.dtype(
    [
        ("arrival", "i8"),
        ("duration", "i8"),
        ("start", "i8"),
        ("admitted_at", "i8"),
        ("turn", "i8"),  # How many admissions its cohort had made before its own.
        ("at_head", "i8"),  # This and the next three are sums of time.
        ("for_nodes", "i8"),
        ("fragmented", "i8"),
        ("lost", "i8"),
        ("queue", "i4"),
        ("older", "i4"),  # Its neighbours among the admitted jobs of its level.
        ("newer", "i4"),
        ("quota_class", "i4"),  # Its leaf in the backlog of `Admission`.
        ("node_class", "i4"),  # Its leaf in the backlog of `Placement`, from its admission until it leaves the nodes.
        ("priority", "i4"),
        ("rank", "i4"),  # Of its priority, highest first.
        ("level", "i4"),
        ("first_choice", "i4"),
        ("first_pod", "i4"),
        ("preemptions", "i4"),
        ("size", *SIZE),
        ("columns", "i2", (RESOURCES,)),  # By resource: the flavor's column of quota, or NONE.
        ("choice", "i2"),  # Its flavor's position in the group that is tied to GPU models.
        ("tries", "i1"),  # How often it has preempted at this instant.
        ("admitted", "?"),
        ("running", "?"),
    ],
    align=True,
)

# A ClusterQueue, or a cohort, which uses only the first six fields.
QUEUE = np.dtype(
    [
        ("parent", "i8"),
        ("depth", "i8"),
        ("first_queue", "i8"),  # The range of the queues under it.
        ("end_queue", "i8"),
        ("quotas", "i8"),  # The index of its first QUOTA. Each flavor has a column for each resource.
        ("admissions", "i8"),  # Counted at the root.
        ("root", "i8"),
        ("first_level", "i8"),
        ("end_level", "i8"),
        ("groups", "i8", (RESOURCES,)),  # The set of resources in each resource group.
        ("model_group", "i8"),  # The group whose flavors are tied to GPU models, or NONE.
        ("within", "i8"),
        ("reclaim", "i8"),
        ("borrow_ceiling", "i8"),  # The highest priority that it may preempt while it borrows, or -UNLIMITED.
        ("strict", "?"),
        ("stop_at_borrow", "?"),
        ("stop_at_preempt", "?"),
        ("avoid_borrowing", "?"),
        ("exhausted", "?"),  # None of its jobs could be admitted, and nothing has arrived or been freed since.
        ("head", "i8"),
        ("head_since", "i8"),
        # The job that it puts forward in the present cycle.
        ("nominee", "i8"),
        ("borrow", "i8"),  # The height of the cohort that it borrows from, or 0.
        ("short", "i8"),  # The set of resources for which it must preempt.
        ("next_flavor", "i8", (RESOURCES,)),  # By group: the position at which another search would begin.
        ("first_victim", "i8"),
        ("end_victim", "i8"),
        ("reserved", "i8", (RESOURCES,)),
        ("reserving", "?"),
        # Its part in the present search for victims.
        ("candidate", "i8"),
        ("phase", "i8"),
        ("ceiling", "i8"),
    ],
    align=True,
)

QUOTA = np.dtype(
    [
        ("parent", "i8"),  # The same column of its cohort, or NONE.
        ("height", "i8"),
        ("nominal", "i8"),  # A cohort's includes what its children lend.
        ("kept", "i8"),  # The part that it does not lend.
        ("borrowing_limit", "i8"),
        ("potential", "i8"),  # What is available when nothing is admitted.
        ("usage", "i8"),  # A cohort's is what its children use beyond what they keep.
        ("reach", "i8"),  # See `preemption.update_reach`.
    ]
)

# The admitted jobs of one queue and priority. A queue's levels are adjacent, lowest priority first. The jobs
# are listed from `newest` by falling time of admission. Those of one instant are in their order, ending at `latest`.
LEVEL = np.dtype([("priority", "i8"), ("newest", "i8"), ("latest", "i8")])

# A branch of a backlog's tree. A leaf is a class of equal jobs.
BRANCH = np.dtype(
    [
        ("key", "i8"),  # The lowest of the waiting jobs under it, or LAST. The next four also cover only those jobs.
        ("least", *SIZE),
        ("most", *SIZE),
        ("any_of", "i8"),  # A bit for each GPU model, or flavor, that one of them accepts.
        ("all_of", "i8"),
        ("clock", "i8"),  # See `placement.count_fragmentation`.
        ("parent", "i4"),
        ("child", "i4"),  # The first of two, at an even index, or NONE.
        ("first", "i4"),  # The ends of a leaf's list of jobs.
        ("last", "i4"),
        ("request", "i4"),
    ],
    align=True,
)

LINK = np.dtype([("key", "i8"), ("before", "i4"), ("after", "i4")])


class Backlog(NamedTuple):
    tree: Array
    links: Array  # By job.


class Admission(NamedTuple):
    """The queues and their quotas."""

    jobs: Array
    queues: Array  # The ClusterQueues, and then the cohorts.
    quotas: Array
    flavors: Array  # By queue, group and position: the flavor's first column, or NONE.
    choices: Array  # At `job.first_choice + job.choice`: its node class, or NONE if it cannot use that flavor.
    levels: Array
    held: Array  # By level and column: the quota that its jobs use.
    backlog: Backlog
    victims: Array  # Those of all nominees of a cycle.
    turns: Array  # The queues of a cycle, in the order of their turns.
    changed: Heap  # The jobs that were admitted or preempted, or that preempted others, at this instant.
