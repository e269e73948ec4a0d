"""The simulator's speed and memory, and its results beside the paper's. Run it on a quiet machine:

.venv/bin/python -m benchmarks.simulator_speed
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nightrig import paths
from nightrig.simulator import Node, Pod, Settings, inputs, simulate
from nightrig.simulator.engine import scoring
from nightrig.simulator.engine.encoding import Cluster, Workload
from nightrig.simulator.policies import POLICIES
from nightrig.simulator.simulation import Run
from tests.support.simulator import naive
from tests.support.simulator.shared import DATA, read_table

_PAPER = {"seed": 42, "tune": 1.3, "shuffle": True}


class Usage(NamedTuple):
    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.1f} s wall, {self.cpu:.1f} s CPU, {self.megabytes:.0f} MB"


def main() -> None:
    if not (DATA / "openb").is_dir():
        print("Skipped: this needs the production traces in ../shared/data/openb.")
        return
    print(f"{len(os.sched_getaffinity(0))} cores; load average {os.getloadavg()[0]:.1f} at the start")
    with tempfile.TemporaryDirectory() as name:
        # Before this process grows: a child's peak memory starts at its parent's.
        compile_and_sweep(Path(name))
        compare_with_the_paper(Path(name, "out"))
    nodes = inputs.read_nodes(DATA / "openb" / "openb_node_list_gpu_node.csv")
    pods = inputs.read_pods(DATA / "openb" / "openb_pod_list_default.csv", nodes)
    scale_up(nodes, pods)
    race_the_naive_one(nodes, pods)
    print(f"\nLoad average {os.getloadavg()[0]:.1f} at the end")


def compile_and_sweep(folder: Path) -> None:
    (folder / "openb").symlink_to(DATA / "openb")
    (folder / "paper.yaml").write_bytes((paths.include() / "sweeps" / "paper.yaml").read_bytes())

    def sweep(storage: str, *arguments: str) -> Usage:
        environment = {"NIGHTRIG_CACHE": str(folder / "cache"), "NIGHTRIG_STORAGE": str(folder / storage)}
        return _command(["sweep", *arguments, "--out", "out"], folder, environment)

    print("\nOne run of every policy, empty cache (limit 30 s):", sweep("a", "synthetic", "--seeds", "1"))
    print("The paper's 1,020 runs (limits 30 s, 400 MB):     ", sweep("c", "paper.yaml"))
    print("The same again, from storage:                     ", sweep("c", "paper.yaml"))


def compare_with_the_paper(out: Path) -> None:
    if not (DATA / "published").is_dir():
        print("\nNo comparison: it needs the paper's tables in ../shared/data/published.")
        return
    print("\nAgainst the published rows at hand")
    for name in ("allo", "frag", "frag_ratio"):
        ours, published = (read_table(each / f"analysis_{name}_discrete.csv")[1] for each in (out, DATA / "published"))
        same = [ours[key] == row for key, row in published.items() if key[1] != "01-Random"]
        gaps = defaultdict(list)
        for key in (key for key in published if key[1] == "01-Random"):
            for column in range(-131, 0):
                gaps[key[0], column].append(float(ours[key][column]) - float(published[key][column]))
        widest = max(abs(statistics.fmean(by_seed)) for by_seed in gaps.values())
        print(f"  {name:<11}{sum(same)} of {len(same)} deterministic rows equal; Random's means within {widest:.2f}")
    rows = read_table(out / "analysis_allo_discrete.csv")[1]
    print("\nAllocation on the default trace at 130% load: seed 42, and the mean of ten")
    for label in filter(None, (policy.paper_label for policy in POLICIES.values())):
        values = [float(rows["openb_pod_list_default", label, seed][-1]) for seed in range(42, 52)]
        print(f"  {label:<18}{values[0]:.2f}  {statistics.fmean(values):.2f}")


def scale_up(nodes: list[Node], pods: list[Pod]) -> None:
    def times_ten(items: list[Node] | list[Pod]) -> list:
        return [item._replace(name=f"{item.name}-{copy}") for item in items for copy in range(10)]

    sizes = [(nodes, pods), (times_ten(nodes), times_ten(pods))]
    workloads = [Workload(own_pods, Cluster(own_nodes)) for own_nodes, own_pods in sizes]
    print("\nTen times the nodes and the pods (limit 20x), in ms of CPU: scheduling alone, and all of `simulate`")
    for name in POLICIES:
        settings = Settings(weights={name: 1000}, **_PAPER)
        alone = [_cpu_seconds(partial(Run, each, scoring.context_for(each, settings), settings)) for each in workloads]
        whole = [_cpu_seconds(partial(simulate, *size, settings)) for size in sizes]
        pairs = (f"{1e3 * small:6.1f} {1e3 * large:5.0f} {large / small:5.1f}x" for small, large in (alone, whole))
        print(f"  {name:<14}", "    ".join(pairs))


def race_the_naive_one(nodes: list[Node], pods: list[Pod]) -> None:
    """On an eighth of the trace, since the naive time grows with the square. The gap only widens with size."""
    nodes, pods, settings = nodes[::8], pods[::8], Settings(weights={"FGD": 1000}, **_PAPER)
    started = time.process_time()
    expected = naive.Run(nodes, pods, settings)
    slow, fast = time.process_time() - started, _cpu_seconds(partial(simulate, nodes, pods, settings))
    placed = {row["name"]: row["node"] for row in simulate(nodes, pods, settings).pods.to_pylist() if row["node"]}
    same = placed == {name: host.node.name for name, (host, _) in expected.placed.items()}
    print(f"\nFGD on {len(nodes)} nodes: naive {slow:.1f} s of CPU, engine {1e3 * fast:.1f} ms")
    print(f"  {slow / fast:,.0f}x faster (limit 50x), with {'the same' if same else 'DIFFERENT'} placements")


def _cpu_seconds(work: Callable[[], object]) -> float:
    """The least of five tries, which leaves out loading compiled code."""
    taken = []
    for _ in range(5):
        started = time.process_time()
        work()
        taken.append(time.process_time() - started)
    return min(taken)


def _command(arguments: list[str], folder: Path, environment: Mapping[str, str]) -> Usage:
    started, program = time.monotonic(), Path(sys.executable).with_name("nightrig")
    process = subprocess.Popen(
        [program, *arguments], cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"nightrig {' '.join(arguments)} failed")
    return Usage(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


if __name__ == "__main__":
    main()
