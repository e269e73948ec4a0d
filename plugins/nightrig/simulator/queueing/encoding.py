"""Jobs, queues and a cluster, turned into the arrays of one replay. Work is done once for each kind of equal jobs."""

import logging

import numpy as np

from nightrig.simulator.engine.encoding import Cluster, Workload
from nightrig.simulator.engine.records import PLACEMENT, Array
from nightrig.simulator.model import MIB, WHOLE_GPU, Pod
from nightrig.simulator.queueing import naming
from nightrig.simulator.queueing.engine import backlog, capacity, heap, records
from nightrig.simulator.queueing.engine.placement import Placement
from nightrig.simulator.queueing.engine.records import CPU, GPU, MEMORY, NONE, PODS, RESOURCES, Admission, Backlog
from nightrig.simulator.queueing.jobs import Jobs
from nightrig.simulator.queueing.queues import Queues
from nightrig.simulator.queueing.quotas import QuotaTree

# Why a job can never fit. The first that applies is given.
NEVER_FITS = (
    "no node has its GPU model",
    "one pod is too large for any node",
    "the nodes cannot hold all its pods at once",
    "its queue has no quota for GPUs",
    "it asks for more than its queue's quota, with all that it can borrow",
    "no flavor has both the quota and the nodes for it",
)
_MAX_TYPICAL_SHAPES = 500
_log = logging.getLogger(__name__)


class Encoding:
    """What the engine needs. `rows` are the file's rows of the jobs that can run, in the order of their arrival."""

    def __init__(self, jobs: Jobs, queues: Queues, cluster: Cluster, arrivals: Array) -> None:
        self._jobs, self._cluster = jobs, cluster
        self.tree = tree = QuotaTree(queues)
        self.queues, self.priorities = naming.queues_of(jobs, queues), naming.priorities_of(jobs, queues)
        numbers = {name: number for number, name in enumerate(tree.names)}
        queue = np.array([numbers.get(name, tree.unlimited) for name in self.queues.values])[self.queues.codes]
        models = np.array([cluster.model_mask(spec) for spec in jobs.specs.values])[jobs.specs.codes]

        first, kind_of = _distinct(queue, self.priorities, models, *jobs.sizes.T)
        self._queue, self._priority, self._sizes = queue[first], self.priorities[first], jobs.sizes[first]
        self._rank = np.unique(-self._priority, return_inverse=True)[1]
        tree.warn_of_missing_quota(np.unique(self._queue))
        self.never_fits = self._find_choices(models[first], self._flavor_models(queues))[kind_of]  # NONE if it can.

        runnable = np.flatnonzero(self.never_fits == NONE)
        self.rows = runnable[np.argsort(arrivals[runnable], kind="stable")]
        self._kind_of = kind_of[self.rows]
        self.records = self._job_records(arrivals[self.rows])
        self._node_classes()

    def typical(self) -> Workload:
        """Return the workload whose shapes the policies plan for. With very many shapes it is a sample of the jobs."""
        sizes, specs = self._jobs.sizes[self.rows], self._jobs.specs.codes[self.rows]
        first, shape_of = _distinct(sizes[:, GPU], sizes[:, CPU], specs)
        if len(first) > _MAX_TYPICAL_SHAPES:  # Each shape slows down every score.
            sample = np.linspace(0, len(sizes) - 1, _MAX_TYPICAL_SHAPES).astype(int)
            sizes, specs = sizes[sample], specs[sample]
            first, shape_of = _distinct(sizes[:, GPU], sizes[:, CPU], specs)
        shapes = [(*sizes[row, [GPU, CPU]].tolist(), self._jobs.specs.values[specs[row]]) for row in first]
        workload = Workload((_pod(index, *shape) for index, shape in enumerate(shapes)), self._cluster)
        workload.request_of = workload.request_of[shape_of].repeat(sizes[:, PODS])
        return workload

    def admission(self) -> Admission:
        tree, jobs, kind_of = self.tree, self.records, self._kind_of
        first, level_of = _distinct(self._queue, self._priority)
        levels = np.zeros(len(first), records.LEVEL)
        levels["priority"], levels["newest"], levels["latest"] = self._priority[first], NONE, NONE
        bounds = np.searchsorted(self._queue[first], np.arange(len(tree.queues) + 1))
        tree.queues["first_level"], tree.queues["end_level"] = bounds[:-1], bounds[1:]
        jobs["level"] = level_of[kind_of]

        searched = ~tree.queues["strict"][self._queue]  # Of a StrictFIFO queue, only the head is ever needed.
        waiting, leaves = _new_backlog(
            len(jobs),
            len(tree.flavors),
            self._queue,
            self._rank,
            self._sizes * searched[:, None],
            self._usable * searched,
        )
        jobs["quota_class"] = leaves[kind_of]
        return Admission(
            jobs=jobs,
            queues=tree.queues,
            quotas=tree.quotas.ravel(),
            flavors=tree.flavors,
            choices=self._choices,
            levels=levels,
            held=np.zeros((len(levels), tree.columns), np.int64),
            backlog=waiting,
            victims=np.empty(2 * len(jobs) + 2**20, np.int64),  # Only the pages that get written cost memory.
            turns=np.zeros(len(tree.flavors), np.int64),
            changed=heap.new(len(jobs)),
        )

    def placement(self, nodes: Array) -> Placement:
        count, pods = len(self.records), np.zeros(self.records["size"][:, PODS].sum(), PLACEMENT)
        queued = (heap.new(count), heap.new(len(nodes)), heap.new(count))
        return Placement(self.records, pods, capacity.new(nodes), self._node_backlog, *queued)

    def _flavor_models(self, queues: Queues) -> Array:
        """Return the models of each flavor's nodes, as bits."""
        masks = {name: self._cluster.model_mask(queues.flavors[name]) for name in self.tree.flavor_names}
        for name in (name for name, mask in masks.items() if not mask):
            _log.warning("%s: no node has %s, the GPU model of flavor %s", queues.source, queues.flavors[name], name)
        return np.array(list(masks.values()), np.int64)

    def _find_choices(self, models: Array, flavor_models: Array) -> Array:
        """List for each kind the flavors that decide its nodes, and return its index in NEVER_FITS, or NONE."""
        tree, sizes, empty = self.tree, self._sizes, capacity.new(self._cluster.states)
        bounds = np.searchsorted(self._queue, np.arange(len(tree.flavors) + 1))
        width = tree.flavors.shape[2] if (tree.queues["model_group"][: tree.unlimited] != NONE).any() else 1
        self._models = np.zeros((len(sizes), width), np.int64)  # By kind and choice; none where it cannot be used.
        self._models[:, 0] = models
        covered, in_quota = np.ones((2, len(sizes)), np.bool_)
        for queue in range(tree.unlimited):
            own = slice(bounds[queue], bounds[queue + 1])
            covered[own] = tree.covers(queue, GPU) | (sizes[own, GPU] == 0)
            for group in np.flatnonzero(tree.queues["groups"][queue]).tolist():
                within, uses = self._within_quota(queue, group, sizes[own])
                in_quota[own] &= within.any(axis=1)
                if group == tree.queues["model_group"][queue]:
                    tied = models[own, None] & flavor_models[tree.flavors_of(queue, group) // RESOURCES]
                    self._models[own][uses, : tied.shape[1]] = (tied * within)[uses]
        for choice in self._models.T:
            choice *= covered & in_quota & capacity.fit_each(empty, sizes, choice)
        self._usable = (self._models != 0) @ (1 << np.arange(width))

        reasons, stuck = np.full(len(sizes), NONE, np.int8), self._usable == 0
        one_pod = np.where(np.arange(RESOURCES) == PODS, 1, sizes[stuck])
        too_large = [~capacity.fit_each(empty, each, models[stuck]) for each in (one_pod, sizes[stuck])]
        tests = [models[stuck] == 0, *too_large, ~covered[stuck], ~in_quota[stuck], stuck[stuck]]
        reasons[stuck] = np.argmax(tests, axis=0)
        return reasons

    def _within_quota(self, queue: int, group: int, sizes: Array) -> tuple[Array, Array]:
        """Return by size and flavor whether the empty queue has the quota, and by size whether it uses the group."""
        totals = sizes * np.where(np.arange(RESOURCES) == PODS, 1, sizes[:, [PODS]].astype(np.int64))
        totals *= self.tree.queues["groups"][queue, group] >> np.arange(RESOURCES) & 1
        potential = self.tree.quotas["potential"][queue]
        within = [
            (totals <= potential[first : first + RESOURCES]).all(axis=1) for first in self.tree.flavors_of(queue, group)
        ]
        return np.column_stack(within), totals.sum(axis=1) > 0

    def _job_records(self, arrivals: Array) -> Array:
        jobs, kind_of = np.zeros(len(self.rows), records.JOB), self._kind_of
        jobs["arrival"], jobs["duration"] = arrivals, self._jobs.durations[self.rows]
        jobs["queue"], jobs["size"] = self._queue[kind_of], self._sizes[kind_of]
        jobs["priority"], jobs["rank"] = self._priority[kind_of], self._rank[kind_of]
        jobs["first_choice"] = kind_of * self._models.shape[1]
        jobs["first_pod"] = jobs["size"][:, PODS].cumsum() - jobs["size"][:, PODS]
        jobs["columns"] = jobs["node_class"] = NONE
        return jobs

    def _node_classes(self) -> None:
        """Give each usable choice its class among the jobs that wait for nodes, and each class its pods' request."""
        kinds, positions = np.nonzero(self._models)
        sizes, models = self._sizes[kinds], self._models[kinds, positions]
        self._node_backlog, leaves = _new_backlog(len(self.rows), 1, 0 * kinds, self._rank[kinds], sizes, models)
        self._choices = np.full(self._models.size, NONE)
        self._choices[kinds * self._models.shape[1] + positions] = leaves

        first, request_of = _distinct(models, *sizes.T[:PODS])
        self._node_backlog.tree["request"][leaves] = request_of
        self.requests = _requests(sizes[first], models[first], self._cluster)
        pods = np.bincount(self._kind_of, minlength=len(self._sizes))[kinds] * sizes[:, PODS]
        self.uses = np.bincount(request_of, pods).astype(np.int64)
        # Every node changes between two uses of so rare a request, so keeping its scores would save nothing.
        self.uses[self.uses * 2 * len(self._cluster.nodes) < self.uses.sum()] = 0


def _pod(number: int, gpu: int, cpu: int = 0, spec: str = "") -> Pod:
    return Pod(f"{number:06}", cpu, 0, -(-gpu // WHOLE_GPU), min(gpu, WHOLE_GPU), spec)


def _requests(sizes: Array, models: Array, cluster: Cluster) -> Array:
    """Return records of REQUEST. There may be millions, so `Workload` fills in only the GPUs and the defaults."""
    gpus, gpu_of = np.unique(sizes[:, GPU], return_inverse=True)
    requests = Workload(map(_pod, range(len(gpus)), gpus.tolist()), cluster).requests[gpu_of]
    requests["cpu"] = requests["cpu_taken"] = sizes[:, CPU]
    requests["memory"], requests["models"] = sizes[:, MEMORY].astype(np.int64) * MIB, models
    for name in ("cpu", "memory"):
        np.copyto(requests[f"nonzero_{name}"], requests[name], where=requests[name] > 0)
    return np.asarray(requests)


def _new_backlog(
    jobs: int, trees: int, roots: Array, ranks: Array, sizes: Array, accepted: Array
) -> tuple[Backlog, Array]:
    """Return a backlog with a class for each distinct row of these arrays, and each row's leaf."""
    group_of = _distinct(roots, sizes[:, PODS] > 1, sizes[:, GPU] // WHOLE_GPU, sizes[:, PODS], accepted, ranks)[1]
    first, class_of = _distinct(group_of, _z_order(sizes), *sizes.T[:PODS])
    waiting, leaves = backlog.new(jobs, trees, roots[first], group_of[first], sizes[first], accepted[first])
    return waiting, leaves[class_of]


def _z_order(sizes: Array) -> Array:
    """Return a number for each size that is close for similar pods: the interleaved bits of its amounts' ranks."""
    spread = sum((np.arange(1024) >> bit & 1) << 3 * bit for bit in range(10))
    order = np.zeros(len(sizes), np.int64)
    for resource in (GPU, CPU, MEMORY):
        amounts, ranks = np.unique(
            sizes[:, resource] % WHOLE_GPU if resource == GPU else sizes[:, resource], return_inverse=True
        )
        order = order << 1 | np.take(spread, ranks * 1024 // max(len(amounts), 1))
    return order


def _distinct(*columns: Array) -> tuple[Array, Array]:
    """Return the index of one of each distinct row, in ascending order, and each row's number among them."""
    keys, count = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        if len(column) and (column.min() < 0 or column.max() >= 2**31):
            column = np.unique(column, return_inverse=True)[1]
        span = int(column.max(initial=0)) + 1
        if count * span >= 2**63:
            values, keys = np.unique(keys, return_inverse=True)
            count = len(values)
        keys, count = keys * span + column, count * span
    _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return first, numbers
