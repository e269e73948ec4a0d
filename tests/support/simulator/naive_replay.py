"""A replay in the plainest Python, shaped like Kueue's own code: every list is read in full at every step.

It shares no code with the engine. Pods are placed by the naive simulator. Times and quotas are whole numbers, memory
is in MiB, and the queues are Kueue's objects as dicts.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

from nightrig.simulator import Job, Pod
from tests.support.simulator import naive

GPU = "nvidia.com/gpu"
MODEL_LABEL = "nvidia.com/gpu.product"
NO_FIT, NO_CANDIDATES, PREEMPT, RECLAIM, FIT = range(5)


def amount(resource, quantity):
    return int(str(quantity).removesuffix("Mi")) * (1000 if resource in (GPU, "cpu") else 1)


class Holder:
    """A ClusterQueue or a cohort. A `key` is a flavor and a resource."""

    def __init__(self, name, spec):
        self.name, self.spec, self.parent, self.children = name, spec, None, []
        self.own, self.waiting, self.admitted, self.exhausted = Counter(), [], [], False
        self.groups = spec.get("resourceGroups", [])
        self.quotas = {
            (flavor["name"], quota["name"]): {
                name: amount(quota["name"], value) for name, value in quota.items() if name != "name"
            }
            for group in self.groups
            for flavor in group["flavors"]
            for quota in flavor["resources"]
        }
        self.strict = spec.get("queueingStrategy") == "StrictFIFO"
        preemption = spec.get("preemption", {})
        self.within = preemption.get("withinClusterQueue", "Never")
        self.reclaim = preemption.get("reclaimWithinCohort", "Never")
        self.while_borrowing = preemption.get("borrowWithinCohort", {}).get("policy", "Never") != "Never"
        self.threshold = preemption.get("borrowWithinCohort", {}).get("maxPriorityThreshold", math.inf)

    def path(self):
        return [self, *self.parent.path()] if self.parent else [self]

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] or [self]

    def height(self):
        return 1 + max(child.height() for child in self.children) if self.children else 0

    def limit(self, key, name):
        return self.quotas.get(key, {}).get(name, math.inf)

    def quota(self, key):
        lent = sum(child.quota(key) - child.local(key) for child in self.children)
        return self.quotas.get(key, {}).get("nominalQuota", 0) + lent

    def local(self, key):
        return max(0, self.quota(key) - self.limit(key, "lendingLimit"))

    def usage(self, key):
        return self.own[key] + sum(max(0, child.usage(key) - child.local(key)) for child in self.children)

    def local_available(self, key):
        return max(0, self.local(key) - self.usage(key))

    def available(self, key):
        if not self.parent:
            return self.quota(key) - self.usage(key)
        stored, used = self.quota(key) - self.local(key), max(0, self.usage(key) - self.local(key))
        from_parent = min(stored - used + self.limit(key, "borrowingLimit"), self.parent.available(key))
        return self.local_available(key) + from_parent

    def potential(self, key):
        if not self.parent:
            return self.quota(key)
        return min(self.local(key) + self.parent.potential(key), self.quota(key) + self.limit(key, "borrowingLimit"))

    def borrows(self, keys):
        return any(self.usage(key) > self.quota(key) for key in keys)

    def lowest_that_fits(self, key, value):
        for holder in self.path():
            if holder.usage(key) + value <= holder.quota(key):
                return holder.height(), holder.parent is not None
            value -= holder.local_available(key)
        return self.path()[-1].height(), False

    def fits(self, usage, borrowing=True):
        return all(
            value <= self.available(key) and (borrowing or self.usage(key) + value <= self.quota(key))
            for key, value in usage.items()
        )


@dataclass(eq=False)
class Workload:
    job: Job
    queue: Holder
    position: int
    usage: dict = field(default_factory=dict)
    start: int | None = None
    end: float = math.inf
    turn: int = 0
    admitted_at: tuple = ()  # The time, and the number of the admission.
    preemptions: int = 0
    nodes: list = field(default_factory=list)
    times: Counter = field(default_factory=Counter)

    @property
    def order(self):
        return -self.job.priority, self.job.creation_time, self.position

    @property
    def victim_order(self):
        return self.job.priority, -self.admitted_at[0], self.admitted_at[1]

    @property
    def requests(self):
        job = self.job
        one = {GPU: job.num_gpu * job.gpu_milli, "cpu": job.cpu_milli, "memory": job.memory_mib, "pods": 1}
        return {resource: value * job.replicas for resource, value in one.items() if value}


@dataclass
class Entry:
    workload: Workload
    usage: dict
    borrow: int
    short: set
    targets: list


def allowed(policy, preemptor, candidate):
    lower = candidate.job.priority < preemptor.job.priority
    newer = (
        candidate.job.priority == preemptor.job.priority and candidate.job.creation_time > preemptor.job.creation_time
    )
    return {"Never": False, "LowerPriority": lower, "LowerOrNewerEqualPriority": lower or newer, "Any": True}[policy]


def charge(workloads, sign):
    for workload in workloads:
        workload.queue.own.update({key: sign * value for key, value in workload.usage.items()})


def candidates_for(workload, usage, short):
    """Return Kueue's three lists, of each candidate, its queue's path below the common cohort, and whether it may be
    preempted by a job that then borrows."""
    own, hierarchy, by_priority = workload.queue, [], []

    def of(queue, policy):
        return [each for each in queue.admitted if allowed(policy, workload, each) and short & each.usage.keys()]

    advantage, remaining = False, usage
    for below, cohort in zip(own.path(), own.path()[1:], strict=False):
        advantage |= all(below.usage(key) + value <= below.quota(key) for key, value in remaining.items())
        remaining = {key: max(0, value - below.local_available(key)) for key, value in remaining.items()}
        for queue in set(cohort.leaves()) - set(below.leaves()):
            path = queue.path()[: queue.path().index(cohort)]
            for each in of(queue, own.reclaim) if all(holder.borrows(short) for holder in path) else []:
                low = each.job.priority < workload.job.priority and each.job.priority <= own.threshold
                (hierarchy if advantage else by_priority).append(
                    (each, path, advantage or (own.while_borrowing and low))
                )
    lists = hierarchy, by_priority, [(each, [], True) for each in of(own, own.within)]
    return [
        sorted(found, key=lambda item: (item[0].job.priority, -item[0].admitted_at[0], item[0].admitted_at[1]))
        for found in lists
    ]


def targets_for(workload, usage, short):
    own = workload.queue
    hierarchy, by_priority, same_queue = candidates_for(workload, usage, short)
    under_nominal = all(own.usage(key) < own.quota(key) for key in short)
    if not hierarchy + by_priority or not (own.while_borrowing or under_nominal):
        attempts = [True]
    else:
        attempts = [True, False] if own.while_borrowing or hierarchy else [False, True]
    for borrowing in attempts:
        targets = []
        for candidate, path, while_borrowing in hierarchy + by_priority + same_queue:
            if (while_borrowing or not borrowing) and all(holder.borrows(short) for holder in path):
                charge([candidate], -1)
                targets.append(candidate)
                if own.fits(usage, borrowing):
                    return fill_back(own, usage, targets, borrowing)
        charge(targets, 1)
    return []


def fill_back(queue, usage, targets, borrowing):
    for target in targets[-2::-1]:
        charge([target], 1)
        if queue.fits(usage, borrowing):
            targets.remove(target)
        else:
            charge([target], -1)
    charge(targets, 1)
    return targets


class Replay:
    def __init__(self, nodes, jobs, objects, settings):
        self.models = {
            each["metadata"]["name"]: each.get("spec", {}).get("nodeLabels", {}).get(MODEL_LABEL, "")
            for each in objects
            if each["kind"] == "ResourceFlavor"
        }
        self.queues = self.read_queues(objects)
        self.cluster, self.empty = naive.Run(nodes, [], settings), naive.Run(nodes, [], settings)
        self.workloads = [Workload(job, self.queues[job.queue], index) for index, job in enumerate(jobs)]
        self.future = sorted(filter(self.can_run, self.workloads), key=lambda each: each.job.creation_time)
        pods = [pod for workload in self.future for pod in self.pods(workload, {})]
        self.cluster.typical = naive.typical_pods(pods, settings)
        self.now, self.steps, self.admissions, self.tries = 0, 0, 0, Counter()
        while self.future or self.admitted():
            self.step()

    def read_queues(self, objects):
        specs = {(each["kind"], each["metadata"]["name"]): each.get("spec", {}) for each in objects}
        holders = {key: Holder(key[1], spec) for key, spec in specs.items() if key[0] in ("ClusterQueue", "Cohort")}
        for holder in list(holders.values()):
            if parent := holder.spec.get("cohortName") or holder.spec.get("parentName"):
                holder.parent = holders.setdefault(("Cohort", parent), Holder(parent, {}))
                holder.parent.children.append(holder)
        return {name: each for (kind, name), each in holders.items() if kind == "ClusterQueue"} or {"": Holder("", {})}

    def admitted(self):
        return [workload for queue in self.queues.values() for workload in queue.admitted]

    def step(self):
        then = min([each.job.creation_time for each in self.future[:1]] + [each.end for each in self.admitted()])
        self.count_waiting(then - self.now)
        self.now, self.steps, self.tries = then, self.steps + 1, Counter()
        touched = set()
        for workload in [each for each in self.admitted() if each.end == then]:
            self.release(workload)
            touched.add(workload.queue.path()[-1])
        while self.future and self.future[0].job.creation_time == then:
            workload = self.future.pop(0)
            workload.queue.waiting.append(workload)
            workload.queue.exhausted = False
            touched.add(workload.queue.path()[-1])
        for root in touched:
            while self.cycle(root):
                pass
        for workload in sorted(self.admitted(), key=lambda each: (-each.job.priority, each.turn, each.order)):
            if workload.end == math.inf and has_room(self.cluster, self.pods(workload, workload.usage)):
                self.start(workload)

    def count_waiting(self, elapsed):
        for queue in self.queues.values():
            for place, workload in enumerate(sorted(queue.waiting, key=lambda each: each.order)):
                workload.times.update(quota=elapsed, behind_head=elapsed * (queue.strict and place > 0))
        for workload in self.admitted():
            if workload.end == math.inf:
                spec, asked = self.pods(workload, workload.usage)[0].gpu_spec, workload.requests
                hosts = [host for host in self.cluster.hosts if naive.accessible(spec, host.node.model)]
                free = {
                    GPU: sum(sum(host.g) for host in hosts),
                    "cpu": sum(host.cf for host in hosts),
                    "memory": sum(host.node.memory_mib - sum(pod.memory_mib for pod in host.pods) for host in hosts),
                    "pods": sum(host.node.max_pods - len(host.pods) for host in hosts),
                }
                enough = all(value <= free[resource] for resource, value in asked.items())
                workload.times["fragmentation" if enough else "capacity"] += elapsed

    def pods(self, workload, usage):
        job = workload.job
        spec = job.gpu_spec
        for model in filter(None, (self.models[flavor] for flavor, _ in usage)):
            spec = model if naive.accessible(spec, model) else "no such model"
        return [Pod(f"{job.name}/{index}", *job[1:5], spec) for index in range(job.replicas)]

    def usages(self, workload, group):
        """Yield the job's usage under each flavor of the group whose nodes could hold it."""
        for flavor in group["flavors"]:
            requests = workload.requests.items()
            usage = {(flavor["name"], name): value for name, value in requests if name in group["coveredResources"]}
            if has_room(self.empty, self.pods(workload, usage)):
                yield usage

    def can_run(self, workload):
        queue = workload.queue
        covered = {name for group in queue.groups for name in group["coveredResources"]}
        if (queue.name and workload.job.num_gpu and GPU not in covered) or not has_room(
            self.empty, self.pods(workload, {})
        ):
            return False
        return all(any(queue.fits(usage) for usage in self.usages(workload, group)) for group in queue.groups)

    def targets(self, workload, usage, short):
        return targets_for(workload, usage, short) if short and self.tries[workload] < 10 else []

    def mode(self, workload, key, value):
        queue = workload.queue
        borrow, may_reclaim = queue.lowest_that_fits(key, value)
        if value <= queue.available(key):
            return FIT, borrow
        if value > queue.potential(key) or not (value <= queue.quota(key) or may_reclaim or queue.while_borrowing):
            return NO_FIT, 0
        targets = self.targets(workload, {key: value}, {key})
        charge(targets, -1)
        borrow = queue.lowest_that_fits(key, value)[0]
        charge(targets, 1)
        return (
            PREEMPT if any(each.queue is queue for each in targets) else RECLAIM
        ) if targets else NO_CANDIDATES, borrow

    def choose_flavor(self, workload, group, first):
        """Search from the flavor at `first`. Return the usage, its modes, and where the next search begins."""
        fungibility = workload.queue.spec.get("flavorFungibility", {})

        def preference(mode):
            return (
                (-mode[1], mode[0])
                if fungibility.get("preference") == "PreemptionOverBorrowing"
                else (mode[0], -mode[1])
            )

        options, names = [], [flavor["name"] for flavor in group["flavors"]]
        for usage in self.usages(workload, group | {"flavors": group["flavors"][first:]}):
            modes = {key: self.mode(workload, key, value) for key, value in usage.items()}
            if all(mode != NO_FIT for mode, _ in modes.values()):
                mode, borrow = worst = min(modes.values(), key=preference, default=(FIT, 0))
                go_on = mode == NO_CANDIDATES or (borrow and fungibility.get("whenCanBorrow") == "TryNextFlavor")
                if not (go_on or (mode != FIT and fungibility.get("whenCanPreempt") != "MayStopSearch")):
                    return usage, modes, max((names.index(name) + 1 for name, _ in usage), default=0) % len(names)
                options.append((preference(worst), usage, modes, 0))
        return max(options, key=lambda option: option[0])[1:] if options else None

    def nominate(self, workload):
        """Return the first assignment that fits or has victims, or else the very first."""
        positions = [0] * len(workload.queue.groups)
        first = entry = self.assign(workload, positions)
        while entry and entry.short and not entry.targets:
            entry = self.assign(workload, positions) if any(positions) else None
        return entry or first

    def assign(self, workload, positions):
        usage, modes = {}, {}
        for number, group in enumerate(workload.queue.groups):
            if not (chosen := self.choose_flavor(workload, group, positions[number])):
                return None
            usage, modes, positions[number] = usage | chosen[0], modes | chosen[1], chosen[2]
        short = {key for key, (mode, _) in modes.items() if mode != FIT}
        borrow = max((borrow for _, borrow in modes.values()), default=0)
        return Entry(workload, usage, borrow, short, self.targets(workload, usage, short))

    def head(self, queue):
        for workload in [] if queue.exhausted else sorted(queue.waiting, key=lambda each: each.order):
            entry = self.nominate(workload)
            if queue.strict or (entry and (entry.targets or not entry.short)):
                return entry
        queue.exhausted = not queue.strict
        return None

    def cycle(self, root):
        """As in Kueue, victims count against their queue until the cycle is over."""
        entries = sorted(
            filter(None, map(self.head, root.leaves())), key=lambda each: (each.borrow, each.workload.order)
        )
        preempted, winners, before = [], [], {queue: queue.own.copy() for queue in root.leaves()}
        for entry in entries:
            queue = entry.workload.queue
            if entry.short and not entry.targets:
                for key, value in entry.usage.items() if queue.reclaim != "Any" else []:
                    most = queue.quota(key) + (queue.limit(key, "borrowingLimit") if entry.borrow else 0)
                    queue.own[key] += max(0, min(value, most - queue.usage(key)))
            elif not set(entry.targets) & set(preempted):
                charge(preempted + entry.targets, -1)
                fits = queue.fits(entry.usage)
                charge(preempted + entry.targets, 1)
                if fits:
                    preempted += entry.targets
                    queue.own.update(entry.usage)
                    winners.append(entry)
        for queue, usage in before.items():
            queue.own = usage
        for entry in winners:
            self.carry_out(entry)
        return bool(winners)

    def carry_out(self, entry):
        workload = entry.workload
        for target in entry.targets:
            if target.end < math.inf:
                target.times.update(quota=self.now - target.start, lost=self.now - target.start)
            self.release(target)
            target.queue.waiting.append(target)
            target.preemptions, target.end = target.preemptions + 1, math.inf
        self.tries[workload] += bool(entry.targets)
        if not (entry.targets and workload.queue.strict):
            self.admissions += 1
            workload.usage, workload.turn, workload.admitted_at = entry.usage, self.steps, (self.now, self.admissions)
            workload.queue.waiting.remove(workload)
            workload.queue.admitted.append(workload)
            charge([workload], 1)

    def release(self, workload):
        charge([workload], -1)
        workload.queue.admitted.remove(workload)
        for queue in workload.queue.path()[-1].leaves():
            queue.exhausted = False
        if workload.end < math.inf:
            for pod in self.pods(workload, workload.usage):
                self.cluster.remove(pod)

    def start(self, workload):
        pods = self.pods(workload, workload.usage)
        for pod in pods:
            self.cluster.attempt(pod, ())
        workload.nodes = [self.cluster.placed[pod.name][0].node.name for pod in pods]
        workload.start, workload.end = self.now, self.now + workload.job.duration


def has_room(cluster, pods):
    """Put the pods on the first nodes and devices that take them, and take them off again."""
    placed = []
    for pod in pods:
        host = next((host for host in cluster.hosts if host.fits(pod)), None)
        if host is None:
            break
        devices = [index for index, free in enumerate(host.g) if free >= pod.gpu_milli][: pod.num_gpu]
        host.add(pod, devices)
        placed.append((host, pod, devices))
    for host, pod, devices in placed:
        host.add(pod, devices, -1)
    return len(placed) == len(pods)
