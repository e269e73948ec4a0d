"""The course of one run."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np

from nightrig.simulator import inputs
from nightrig.simulator.engine import arrivals, deschedule, rng, scoring, typical
from nightrig.simulator.engine.encoding import Cluster, Workload
from nightrig.simulator.engine.records import Array, Context
from nightrig.simulator.engine.scheduler import Batch, Scheduler
from nightrig.simulator.engine.scoring import Scoring
from nightrig.simulator.model import Node, Pod
from nightrig.simulator.result import Phase, Result
from nightrig.simulator.settings import DEFAULT_SEED, Settings

_Pods: TypeAlias = Iterable[Pod] | str | os.PathLike[str]


def simulate(
    nodes: Iterable[Node] | str | os.PathLike[str],
    pods: _Pods,
    settings: Settings,
    *,
    new_workload: _Pods | None = None,
    apps: _Pods | None = None,
) -> Result:
    """Schedule `pods` on `nodes`. Each is a list, or the path of a CSV trace or of Kubernetes YAML.

    `new_workload` replaces the typical pods after that, for descheduling and inflation. `apps` are scheduled last.
    """
    cluster = Cluster(inputs.read_nodes(Path(nodes)) if isinstance(nodes, str | os.PathLike) else nodes)

    def prepare(given: _Pods) -> Workload:
        if isinstance(given, str | os.PathLike):
            given = inputs.read_pods(Path(given), cluster.nodes)
        return Workload(given, cluster)

    workload = prepare(pods)
    later, last = (None if given is None else prepare(given) for given in (new_workload, apps))
    run = Run(workload, typical.context_for(workload, settings), settings)
    run.inflate("ScheduleInflation")
    if later is not None:
        run.adopt(later)
    if settings.deschedule:
        run.deschedule(settings.deschedule)
    if later is not None or settings.deschedule:
        run.inflate("DescheduleInflation")
    if last is not None:
        run.add_apps(last)
    return run.result


class Run:
    """Schedules a workload when it is made. Its methods are the optional steps after that.

    `rules` stand in for the policies that the settings name.
    """

    def __init__(self, workload: Workload, context: Context, settings: Settings, rules: Scoring | None = None) -> None:
        self._workload, self._settings = workload, settings
        self._stream = rng.seeded(settings.seed)
        rng.discard(self._stream, 1)  # The paper's simulator loses these draws, and the next ten, to its start-up.
        self._queue = arrivals.initial(workload, settings, self._stream)
        rng.discard(self._stream, 10)
        self._scheduler = Scheduler(workload.cluster, context, rules or scoring.for_settings(settings), self._stream)
        self.result = Result(self._scheduler.play(self._queue, self._queue.events()))
        self._analyse("InitSchedule", self.result.first, np.arange(len(self._queue.sources)))

    def inflate(self, tag: str) -> None:
        """See what further pods would do to the cluster, and take them away again."""
        if self._settings.inflation <= 1:
            return
        own_seed = self._settings.inflation_seed != DEFAULT_SEED
        stream = rng.seeded(self._settings.inflation_seed) if own_seed else self._stream
        clones = arrivals.clones(self._workload, self._queue, self._settings.inflation, stream)
        if clones.copies:
            positions = np.arange(clones.copies)
            self._analyse(tag, self._play(clones, positions), positions)
            self._scheduler.play(clones, ~positions)

    def adopt(self, workload: Workload) -> None:
        self._workload = workload
        self._scheduler.context = typical.context_for(workload, self._settings)

    def deschedule(self, policy: str) -> None:
        scheduler, ratio = self._scheduler, self._settings.deschedule_ratio
        victims = deschedule.victims(policy, ratio, scheduler.nodes, scheduler.context.shapes, self._queue)
        self.result.victims = victims
        self._analyse("PostEviction", scheduler.play(self._queue, ~victims), victims)
        self._analyse("PostDeschedule", self._play(self._queue, victims, any_device=True), victims)

    def add_apps(self, apps: Workload) -> None:
        choosy_first = np.argsort([not (pod.node_selector or pod.node_name) for pod in apps.pods], kind="stable")
        queue = arrivals.Queue(apps, choosy_first)
        self._play(queue, queue.events())
        self.result.queues.append(queue)

    def _play(self, queue: arrivals.Queue, events: Array, *, any_device: bool = False) -> Batch:
        batch = self._scheduler.play(queue, events, any_device=any_device)
        self.result.story.append(batch)
        return batch

    def _analyse(self, tag: str, batch: Batch, involved: Array) -> None:
        nodes = self._scheduler.nodes.copy()
        self.result.story.append(Phase(tag, nodes, self._scheduler.context.shapes, batch, involved))
