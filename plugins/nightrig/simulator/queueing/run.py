"""One replay."""

import dataclasses
import os
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TypeAlias

import numpy as np

from nightrig.errors import SetupError
from nightrig.simulator import inputs
from nightrig.simulator.engine import rng, scoring
from nightrig.simulator.engine.encoding import Cluster
from nightrig.simulator.engine.records import Array
from nightrig.simulator.engine.scheduler import Scheduler
from nightrig.simulator.model import Job, Node
from nightrig.simulator.policies.custom import CustomPolicy
from nightrig.simulator.queueing import DEFAULT_POLICY, result
from nightrig.simulator.queueing import jobs as job_lists
from nightrig.simulator.queueing import queues as queue_files
from nightrig.simulator.queueing.encoding import Encoding
from nightrig.simulator.queueing.engine import loop, timeline
from nightrig.simulator.queueing.jobs import MAX_SECONDS, SECOND, Jobs
from nightrig.simulator.queueing.queues import Queues
from nightrig.simulator.queueing.result import Replay
from nightrig.simulator.settings import Settings

_Path: TypeAlias = str | os.PathLike[str]
_WITHOUT_EFFECT = ("shuffle", "tune", "inflation", "deschedule")


def replay(
    nodes: Iterable[Node] | _Path,
    jobs: Iterable[Job] | Jobs | _Path,
    settings: Settings | None = None,
    *,
    queues: Queues | _Path | None = None,
    arrival_rate: float = 1,
    policy: CustomPolicy | _Path | None = None,
) -> Replay:
    """Replay `jobs` through `queues` and onto `nodes`. Nodes and jobs are lists or paths, and queues a path.

    `settings` choose the placement policy (by default BestFit) and the seed; `policy`, the file of a policy of your
    own, replaces it. With an `arrival_rate` of 2, jobs arrive twice as fast and last as long as before.
    """
    settings = settings or Settings()
    _check_arguments(settings, arrival_rate)
    if not settings.enabled:
        settings = dataclasses.replace(settings, weights={DEFAULT_POLICY: 1000})
    cluster = Cluster(inputs.read_nodes(Path(nodes)) if isinstance(nodes, str | os.PathLike) else nodes)
    if not isinstance(queues, Queues):
        queues = Queues() if queues is None else queue_files.read(Path(queues))
    if not isinstance(jobs, Jobs):
        jobs = job_lists.read(Path(jobs)) if isinstance(jobs, str | os.PathLike) else job_lists.from_list(jobs)
    if isinstance(policy, str | os.PathLike):
        policy = CustomPolicy(Path(policy))
    return result.collect(jobs, cluster, _run(jobs, queues, cluster, settings, arrival_rate, policy))


def _run(
    jobs: Jobs, queues: Queues, cluster: Cluster, settings: Settings, arrival_rate: float, policy: CustomPolicy | None
) -> result.Outcome:
    """Run the engine, and keep only what the result needs."""
    arrivals = _arrivals(jobs, arrival_rate)
    encoded, history = Encoding(jobs, queues, cluster, arrivals), timeline.new()
    stream = rng.seeded(settings.seed)
    rng.discard(stream, 11)  # As `simulate` does, so that a seed breaks ties between nodes in the same way.
    typical = encoded.typical()
    context = scoring.context_for(typical, settings)
    with (
        policy.applied(context) if policy else nullcontext((context, scoring.for_settings(settings))) as (
            context,
            rules,
        )
    ):
        scheduler = Scheduler(cluster, context, rules, stream)
        state = scheduler.loop_state(encoded.requests, typical.selected, encoded.uses)
        nodes = encoded.placement(scheduler.nodes)
        loop.run(encoded.admission(), nodes, state, history)
    return result.Outcome(
        arrivals=arrivals,
        queues=encoded.queues,
        priorities=encoded.priorities,
        never_fits=encoded.never_fits,
        rows=encoded.rows,
        records=encoded.records,
        strict=encoded.tree.queues["strict"],
        flavors=encoded.tree.flavor_names,
        pod_nodes=scheduler.nodes["index"][nodes.pods["node"]],
        history=history,
    )


def _check_arguments(settings: Settings, arrival_rate: float) -> None:
    if not isinstance(settings, Settings):
        raise SetupError(f"settings is {settings!r:.100}; give Settings there, and the queues as queues=")
    for name in _WITHOUT_EFFECT:
        if getattr(settings, name) != getattr(Settings, name):
            raise SetupError(f"{name} has no meaning in a replay; leave it out, and change the load with arrival_rate")
    if isinstance(arrival_rate, bool) or not isinstance(arrival_rate, int | float) or not 1e-6 <= arrival_rate <= 1e6:
        raise SetupError(f"the arrival rate is {arrival_rate!r:.100}; give a number above 0 and up to a million")


def _arrivals(jobs: Jobs, rate: float) -> Array:
    """Return the times since the first arrival."""
    times = jobs.arrivals - jobs.arrivals.min()
    if times.max() / rate > MAX_SECONDS * SECOND:
        raise SetupError(f"at an arrival rate of {rate} the jobs arrive over thousands of years; raise it")
    return np.asarray(times if rate == 1 else np.rint(times / rate).astype(np.int64))
