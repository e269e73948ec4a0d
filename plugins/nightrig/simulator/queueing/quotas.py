"""ClusterQueues and cohorts, turned into the records of the engine."""

import logging

import numpy as np

from nightrig.errors import SetupError
from nightrig.simulator.engine.records import Array
from nightrig.simulator.queueing.engine import records
from nightrig.simulator.queueing.engine.records import NONE, RESOURCES, UNLIMITED
from nightrig.simulator.queueing.queues import ClusterQueue, Cohort, Queues

_POLICIES = {
    "Never": records.NEVER,
    "LowerPriority": records.LOWER,
    "LowerOrNewerEqualPriority": records.LOWER_OR_NEWER,
    "Any": records.ANY,
}
_MAX_QUOTAS = 2_000_000
_MAX_FLAVORS = 1000
_log = logging.getLogger(__name__)


class QuotaTree:
    """Empty queues. Those under a cohort are adjacent, and the last one is for jobs that have no quota."""

    def __init__(self, given: Queues) -> None:
        self._given = given
        paths = {name: self._ancestors(queue) for name, queue in given.cluster_queues.items()}
        self.names = sorted(paths, key=lambda name: (paths[name][::-1], name))
        self.unlimited = len(self.names)
        cohorts = sorted(given.cohorts, key=lambda name: -len(self._ancestors(given.cohorts[name])))
        self._cohort_number = {name: self.unlimited + 1 + index for index, name in enumerate(cohorts)}
        # Children come before their parents.
        specs: list[Cohort] = [given.cluster_queues[name] for name in self.names]
        specs.append(ClusterQueue.model_validate({"queueingStrategy": "StrictFIFO"}))  # It admits each job at once.
        specs += [given.cohorts[name] for name in cohorts]

        groups = [group for spec in specs for group in spec.resource_groups]
        self.flavor_names = list(dict.fromkeys(flavor.name for group in groups for flavor in group.flavors))
        self.columns = RESOURCES * len(self.flavor_names)
        if len(self.flavor_names) > _MAX_FLAVORS or len(specs) * self.columns > _MAX_QUOTAS:
            count = f"{len(specs) - 1:,} queues and cohorts with {len(self.flavor_names):,} flavors"
            raise SetupError(f"{given.source}: {count} are too many; keep those that the jobs use")
        self.queues = np.zeros(len(specs), records.QUEUE)
        self.quotas = np.zeros((len(specs), self.columns), records.QUOTA)
        self.quotas["borrowing_limit"] = UNLIMITED
        most = max((len(group.flavors) for group in groups), default=1)
        self.flavors = np.full((self.unlimited + 1, RESOURCES, most), NONE)
        self._link(specs)
        for number, spec in enumerate(specs):
            self._add_quotas(number, spec)
            if isinstance(spec, ClusterQueue):
                self._add_groups(number, spec)
                self._add_policies(number, spec)
        self._add_potentials()

    def flavors_of(self, queue: int, group: int) -> Array:
        """Return the first column of each flavor of a group."""
        return np.asarray(self.flavors[queue, group][self.flavors[queue, group] != NONE])

    def covers(self, queue: int, resource: int) -> bool:
        return queue == self.unlimited or bool((self.queues["groups"][queue] >> resource & 1).any())

    def warn_of_missing_quota(self, used: Array) -> None:
        for resource, name in ((records.CPU, "cpu"), (records.MEMORY, "memory")):
            if missing := [self.names[queue] for queue in used.tolist() if not self.covers(queue, resource)]:
                _log.warning(
                    "%s: no quota for %s in %s, so it is not limited. Kueue would admit no job that asks for it, "
                    "unless its configuration excludes that resource",
                    self._given.source,
                    name,
                    ", ".join(missing),
                )

    def _ancestors(self, spec: Cohort) -> list[str]:
        names = []
        while spec.parent:
            names.append(spec.parent)
            spec = self._given.cohorts[spec.parent]
        return names

    def _link(self, specs: list[Cohort]) -> None:
        queues, numbers = self.queues, np.arange(len(specs))
        queues["quotas"], queues["head"] = numbers * self.columns, NONE
        queues["first_queue"], queues["end_queue"] = numbers, np.where(numbers <= self.unlimited, numbers + 1, 0)
        for number, spec in enumerate(specs):
            queue, ancestors = queues[number], [self._cohort_number[name] for name in self._ancestors(spec)]
            queue["parent"], queue["root"] = (ancestors[0], ancestors[-1]) if ancestors else (NONE, number)
            queue["depth"] = len(ancestors)
            self.quotas["parent"][number] = ancestors[0] * self.columns + np.arange(self.columns) if ancestors else NONE
            if ancestors:
                parent, heights = queues[ancestors[0]], self.quotas["height"]
                parent["first_queue"] = min(parent["first_queue"], queue["first_queue"])
                parent["end_queue"] = max(parent["end_queue"], queue["end_queue"])
                heights[ancestors[0]] = np.maximum(heights[ancestors[0]], heights[number] + 1)

    def _add_quotas(self, number: int, spec: Cohort) -> None:
        """Add its own quotas to what its children lend, and lend to its parent."""
        row, resources = self.quotas[number], self._given.resources
        for flavor in (flavor for group in spec.resource_groups for flavor in group.flavors):
            for given in (quota for quota in flavor.resources if quota.name in resources):
                quota = row[RESOURCES * self.flavor_names.index(flavor.name) + list(resources).index(given.name)]
                nominal, borrowing, lending = (
                    UNLIMITED if amount is None else min(amount // resources[given.name], UNLIMITED)
                    for amount in (given.nominal_quota, given.borrowing_limit, given.lending_limit)
                )
                quota["nominal"] += nominal
                quota["borrowing_limit"], quota["kept"] = borrowing, max(0, quota["nominal"] - lending)
        if spec.parent:
            lent = self.quotas["nominal"][self._cohort_number[spec.parent]]
            lent[:] = np.minimum(lent + row["nominal"] - row["kept"], 2**10 * UNLIMITED)

    def _add_groups(self, number: int, spec: ClusterQueue) -> None:
        queue, resources = self.queues[number], list(self._given.resources)
        tied, queue["model_group"] = self._given.model_groups(spec), NONE
        used = (group for group in spec.resource_groups if set(resources) & set(group.covered_resources))
        for index, group in enumerate(used):
            queue["groups"][index] = sum(
                1 << bit for bit, name in enumerate(resources) if name in group.covered_resources
            )
            columns = [RESOURCES * self.flavor_names.index(flavor.name) for flavor in group.flavors]
            self.flavors[number, index, : len(columns)] = columns
            if group in tied:
                queue["model_group"] = index

    def _add_policies(self, number: int, spec: ClusterQueue) -> None:
        queue, preemption, fungibility = self.queues[number], spec.preemption, spec.flavor_fungibility
        queue["strict"] = spec.queueing_strategy == "StrictFIFO"
        queue["within"] = _POLICIES[preemption.within_cluster_queue]
        queue["reclaim"] = _POLICIES[preemption.reclaim_within_cohort]
        threshold = preemption.borrow_within_cohort.max_priority_threshold
        ceiling = UNLIMITED if threshold is None else threshold
        queue["borrow_ceiling"] = -UNLIMITED if preemption.borrow_within_cohort.policy == "Never" else ceiling
        queue["stop_at_borrow"] = fungibility.when_can_borrow == "MayStopSearch"
        queue["stop_at_preempt"] = fungibility.when_can_preempt == "MayStopSearch"
        queue["avoid_borrowing"] = fungibility.preference == "PreemptionOverBorrowing"

    def _add_potentials(self) -> None:
        for row, parent in zip(self.quotas[::-1], self.queues["parent"][::-1], strict=True):
            row["potential"] = row["nominal"]
            if parent != NONE:
                borrowed = row["kept"] + self.quotas["potential"][parent]
                row["potential"] = np.minimum(borrowed, row["nominal"] + row["borrowing_limit"])
