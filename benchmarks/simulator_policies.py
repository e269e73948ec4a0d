"""LeastWaste against FGD on seeds that it was not tuned on, and the speed of a user's own policy.

.venv/bin/python -m benchmarks.simulator_policies
"""

import os
import random
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.simulator_limit import limit
from nightrig import paths
from nightrig.simulator import Node, Pod, Settings, inputs
from nightrig.simulator.engine import scoring
from nightrig.simulator.engine.encoding import Cluster, Workload
from nightrig.simulator.policies.custom import CustomPolicy
from nightrig.simulator.result import Result
from nightrig.simulator.simulation import Run
from nightrig.simulator.sweep.ranking import estimate
from tests.support.simulator.shared import DATA

SEEDS = range(100, 110)
TUNED_ON = ("default", "cpu050", "cpu250", "gpushare60", "gpushare100", "gpuspec10", "gpuspec33", "multigpu40")
GENERATED = range(100, 140)  # Tuning saw 0 to 13.


class Runs(NamedTuple):
    at_130: list[float]
    at_100: list[float]
    seconds: float


def main() -> None:
    if (DATA / "openb").is_dir():
        cluster = Cluster(inputs.read_nodes(DATA / "openb" / "openb_node_list_gpu_node.csv"))
        workloads = {
            path.stem.removeprefix("openb_pod_list_"): Workload(inputs.read_pods(path, []), cluster)
            for path in sorted(DATA.glob("openb/*pod_list*"))
        }
        on_production_traces(workloads)
        own_policy(workloads["default"])
    else:
        print("The production traces are skipped: they are not in ../shared/data/openb.")
    on_generated_clusters()
    print(f"\nLoad average {os.getloadavg()[0]:.1f}")


def on_production_traces(workloads: dict[str, Workload]) -> None:
    print("| Trace | FGD | LeastWaste | Lead | Limit | Lead at 100% | Time |\n|---|---|---|---|---|---|---|")
    pairs = {name: (_runs(each, "FGD"), _runs(each, "LeastWaste")) for name, each in workloads.items()}
    for name, pair in sorted(pairs.items(), key=lambda item: sum(item[1][1].at_130) - sum(item[1][0].at_130)):
        most = limit(workloads[name].pods)
        _row(name + " †" * (name in TUNED_ON), *pair, f"{most:.2f}" if most else "-")
    for title, names in (
        ("All 17", list(pairs)),
        ("The 9 without †", [name for name in pairs if name not in TUNED_ON]),
    ):
        _row(f"**{title}**", *(_averaged([pairs[name][side] for name in names]) for side in (0, 1)), "")


def own_policy(workload: Workload) -> None:
    started = time.process_time()
    policy = CustomPolicy(paths.include() / "sweeps" / "policies" / "spare_cpu.py")
    compiled = time.process_time() - started
    own, fgd = _runs(workload, "", policy.run), _runs(workload, "FGD")
    print(f"\nspare_cpu.py compiles in {compiled:.1f} s of CPU. On the default trace it allocates", end=" ")
    print(f"{statistics.fmean(own.at_130):.2f}%, in {own.seconds / fgd.seconds:.1f}x FGD's time.")


def on_generated_clusters() -> None:
    pairs = [(_runs(each, "FGD"), _runs(each, "LeastWaste")) for each in map(_generated, GENERATED)]
    print(f"\nLeastWaste's lead over FGD on {len(pairs)} generated clusters")
    for load in ("at_130", "at_100"):
        leads = [statistics.fmean(getattr(ours, load)) - statistics.fmean(getattr(fgd, load)) for fgd, ours in pairs]
        print(
            f"  {load}: mean {statistics.fmean(leads):+.2f}, median {statistics.median(leads):+.2f}, "
            f"from {min(leads):+.2f} to {max(leads):+.2f}; by over 0.1 points ahead on "
            f"{sum(lead > 0.1 for lead in leads)} and behind on {sum(lead < -0.1 for lead in leads)}"
        )


def _generated(seed: int) -> Workload:
    """Three sizes of node, and pods with random shares and appetites for CPU."""
    draw = random.Random(seed)
    machines = [(draw.choice([8, 12, 16, 24, 28]) * gpus, gpus) for gpus in draw.choices([1, 2, 4, 8, 8, 16], k=3)]
    chosen = draw.choices(machines, k=draw.choice([60, 200]))
    nodes = [Node(f"n{number}", cores * 1000, cores * 8192, gpus) for number, (cores, gpus) in enumerate(chosen)]
    sizes = draw.sample(range(50, 950, draw.choice([10, 50])), draw.choice([2, 4, 10]))
    sharing, appetite = draw.choice([0.2, 0.5, 0.9]), draw.choice([0.6, 1, 1.3])
    shapes = [
        (int(appetite * draw.choice([4, 8, 12, 20]) * milli), 1, milli, sharing / len(sizes) * draw.expovariate(1))
        for milli in sizes * 2
    ]
    shapes += [
        (int(appetite * draw.choice([4, 8, 12, 16]) * 1000 * gpus), gpus, 1000, weight * draw.expovariate(1))
        for gpus in (1, 1, 1, 2, 4, 8)
        for weight in [(1 - sharing) / 2 / gpus**1.3]
    ]
    shapes += [(4000, 0, 0, 0.05), (16_000, 0, 0, 0.05)]
    drawn = draw.choices(shapes, [shape[3] for shape in shapes], k=3000)
    pods = [Pod(f"p{number}", cpu, 2 * cpu, gpus, milli) for number, (cpu, gpus, milli, _) in enumerate(drawn)]
    return Workload(pods, Cluster(nodes))


def _runs(workload: Workload, policy: str, run: Callable[..., Result] = lambda *given: Run(*given).result) -> Runs:
    """The time is the median of a run, with the policy's tables."""
    curves, seconds = [], []
    for seed in SEEDS:
        settings = Settings(weights={policy: 1000} if policy else {}, seed=seed, tune=1.3, shuffle=True)
        started = time.process_time()
        result = run(workload, scoring.context_for(workload, settings), settings)
        seconds.append(time.process_time() - started)
        curves.append(result.curves["allocation"].to_pylist())
    at_130, at_100 = ([next(filter(None, curve[load::-1])) for curve in curves] for load in (130, 100))
    return Runs(at_130, at_100, statistics.median(seconds))


def _averaged(traces: list[Runs]) -> Runs:
    at_130, at_100, seconds = zip(*traces, strict=True)
    means = ([statistics.fmean(one_seed) for one_seed in zip(*each, strict=True)] for each in (at_130, at_100))
    return Runs(*means, sum(seconds))


def _row(title: str, fgd: Runs, ours: Runs, most: str) -> None:
    lead = estimate([own - other for own, other in zip(ours.at_130, fgd.at_130, strict=True)])
    means = f"{statistics.fmean(fgd.at_130):.2f} | {statistics.fmean(ours.at_130):.2f}"
    early = statistics.fmean(ours.at_100) - statistics.fmean(fgd.at_100)
    print(f"| {title} | {means} | {lead:+} | {most} | {early:+.2f} | {ours.seconds / fgd.seconds:.1f}x |")


if __name__ == "__main__":
    main()
