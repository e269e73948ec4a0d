"""One run: schedule the workload, then optionally inflate, deschedule and add apps."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np

from nightrig.simulator import inputs
from nightrig.simulator.engine import arrivals, deschedule, rng, scoring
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
    if isinstance(pods, str | os.PathLike):
        inputs.warn_about_times(Path(pods))
    replacement, last = (None if given is None else prepare(given) for given in (new_workload, apps))
    run = Run(workload, scoring.context_for(workload, settings), settings)
    run.inflate("ScheduleInflation")
    if replacement is not None:
        run.replace_workload(replacement)
    if settings.deschedule:
        run.deschedule(settings.deschedule)
    if replacement is not None or settings.deschedule:
        run.inflate("DescheduleInflation")
    if last is not None:
        run.add_apps(last)
    return run.result


class Run:
    """One run. The constructor schedules the workload, and the methods are the optional steps after that.

    `rules` replace the policies that the settings name.
    """

    def __init__(self, workload: Workload, context: Context, settings: Settings, rules: Scoring | None = None) -> None:
        self._workload, self._settings = workload, settings
        self._stream = rng.seeded(settings.seed)
        rng.discard(self._stream, 1)  # The paper's simulator uses this draw, and ten more below, to start up.
        self._queue = arrivals.initial_queue(workload, settings, self._stream)
        rng.discard(self._stream, 10)
        self._scheduler = Scheduler(workload.cluster, context, rules or scoring.for_settings(settings), self._stream)
        self.result = Result(self._scheduler.run_events(self._queue, self._queue.events()))
        self._record_phase("InitSchedule", self.result.first, np.arange(len(self._queue.sources)))

    def inflate(self, tag: str) -> None:
        """Schedule further pods, record the phase, and delete them again."""
        if self._settings.inflation <= 1:
            return
        own_seed = self._settings.inflation_seed != DEFAULT_SEED
        stream = rng.seeded(self._settings.inflation_seed) if own_seed else self._stream
        clones = arrivals.inflation_queue(self._workload, self._queue, self._settings.inflation, stream)
        if clones.copies:
            positions = np.arange(clones.copies)
            self._record_phase(tag, self._run_and_record(clones, positions), positions)
            self._scheduler.run_events(clones, ~positions)

    def replace_workload(self, workload: Workload) -> None:
        self._workload = workload
        self._scheduler.context = scoring.context_for(workload, self._settings)

    def deschedule(self, policy: str) -> None:
        scheduler, ratio = self._scheduler, self._settings.deschedule_ratio
        victims = deschedule.choose_victims(policy, ratio, scheduler.nodes, scheduler.context.shapes, self._queue)
        self.result.victims = victims
        self._record_phase("PostEviction", scheduler.run_events(self._queue, ~victims), victims)
        self._record_phase("PostDeschedule", self._run_and_record(self._queue, victims, any_device=True), victims)

    def add_apps(self, apps: Workload) -> None:
        constrained_first = np.argsort([not (pod.node_selector or pod.node_name) for pod in apps.pods], kind="stable")
        queue = arrivals.Queue(apps, constrained_first)
        self._run_and_record(queue, queue.events())
        self.result.queues.append(queue)

    def _run_and_record(self, queue: arrivals.Queue, events: Array, *, any_device: bool = False) -> Batch:
        batch = self._scheduler.run_events(queue, events, any_device=any_device)
        self.result.steps.append(batch)
        return batch

    def _record_phase(self, tag: str, batch: Batch, involved: Array) -> None:
        nodes = self._scheduler.nodes.copy()
        self.result.steps.append(Phase(tag, nodes, self._scheduler.context.shapes, batch, involved))
