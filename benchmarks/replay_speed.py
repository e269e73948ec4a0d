"""The time and memory of `nightrig replay`, on one core. Run it on a quiet machine:

.venv/bin/python -m benchmarks.replay_speed [--jobs N] [CASE]...
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

NODES = 1000
_QUEUES = 8
_MODELS = ("A100", "H100")
# GPUs, milli-GPU on each, pods, and the share of the jobs.
_KINDS = (
    (0, 0, 1, 0.10),
    (1, 250, 1, 0.10),
    (1, 500, 1, 0.10),
    (1, 1000, 1, 0.36),
    (2, 1000, 1, 0.14),
    (4, 1000, 1, 0.08),
    (8, 1000, 1, 0.04),
    (1, 1000, 4, 0.04),
    (2, 1000, 4, 0.02),
    (8, 1000, 2, 0.015),
    (8, 1000, 4, 0.005),
)


class Case(NamedTuple):
    load: float
    strategy: str = ""  # Of the queues. Without one there is no queues file.
    distinct: bool = False  # Whether nearly every job has its own CPU and memory.
    policy: str = "BestFit"


CASES = {
    "plain": Case(0.9),
    "fgd": Case(0.9, policy="FGD"),
    "queues": Case(0.9, "BestEffortFIFO"),
    "backlog": Case(1.5),
    "backlog-strict": Case(1.5, "StrictFIFO"),
    "backlog-queues": Case(1.5, "BestEffortFIFO"),
    "backlog-distinct": Case(1.5, distinct=True),
    "backlog-queues-distinct": Case(1.5, "BestEffortFIFO", distinct=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"naive, compile, {', '.join(CASES)} (default: all)")
    parser.add_argument("--jobs", type=int, default=1_000_000)
    args = parser.parse_args()
    chosen = args.cases or ["compile", *CASES, "naive"]
    print(f"Load average {os.getloadavg()[0]:.1f} at the start. Limits: 30 s and 1,000 MB at 90% load, and 12x.")
    # A child's peak memory starts at its parent's, so this process stays small and another makes the input.
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        folder = Path(name)
        pool.submit(write_input, folder, CASES["queues"], 100, NODES).result()
        if "compile" in chosen:
            print("The first run, which compiles:", measure(folder, CASES["queues"], str(folder / "cache"))[1])
        for label in filter(CASES.get, chosen):
            case, seconds = CASES[label], []
            pool.submit(write_input, folder, case, 100, NODES).result()
            start_up = min(measure(folder, case)[0] for _ in range(2))
            for jobs in (args.jobs // 10, args.jobs):
                pool.submit(write_input, folder, case, jobs, NODES).result()
                cpu, text = measure(folder, case)
                seconds.append(cpu)
                print(f"{label:<24}{jobs:>10,} jobs: {text}", flush=True)
            alone = (seconds[1] - start_up) / (seconds[0] - start_up)
            print(f"{'':<24}{seconds[1] / seconds[0]:.1f}x the CPU; {alone:.1f}x without {start_up:.1f} s of start-up")
        if "naive" in chosen:
            print(pool.submit(race_the_naive_one, folder).result())
    print(f"Load average {os.getloadavg()[0]:.1f} at the end")


def measure(folder: Path, case: Case, cache: str = "") -> tuple[float, str]:
    """Run the whole command on one core, and return its CPU time and a description."""
    command = [
        Path(sys.executable).with_name("nightrig"),
        "replay",
        "--nodes=nodes.csv",
        "--jobs=jobs.csv",
        "--out=out",
    ]
    command += [f"--policy={case.policy}", *(["--queues=queues.yaml"] if case.strategy else [])]
    started, core = time.monotonic(), {max(os.sched_getaffinity(0))}
    process = subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | ({"NIGHTRIG_CACHE": cache} if cache else {}),
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, core),
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit("nightrig replay failed")
    cpu, summary = usage.ru_utime + usage.ru_stime, json.loads((folder / "out" / "summary.json").read_text())
    return cpu, (
        f"{time.monotonic() - started:5.1f} s wall, {cpu:5.1f} s CPU, {usage.ru_maxrss * 1024 / 1e6:4.0f} MB; "
        f"{summary['waited']:,} waited, {summary['preemptions']:,} preemptions"
    )


def write_input(folder: Path, case: Case, count: int, nodes: int) -> None:
    """Write seeded nodes, jobs and queues. The queues share a cohort, and preempt within a queue and to reclaim."""
    import numpy as np
    import pandas as pd

    from tests.support.simulator import kueue_objects

    draw = np.random.default_rng(1)
    kinds = np.array(_KINDS)
    gpus, milli, replicas = kinds[draw.choice(len(kinds), count, p=kinds[:, 3]), :3].astype(int).T
    durations = draw.lognormal(7.5, 1, count).round() + 1
    gap = (gpus * milli * replicas * durations).mean() / (case.load * nodes * 8000)
    scale = np.maximum(gpus * milli, 250) / 1000
    cpu, memory = (draw.uniform(2, 12, (2, count)) if case.distinct else draw.choice([2, 4, 8, 12], (2, count))) * scale
    columns = {
        "name": [f"job-{number:07}" for number in range(count)],
        "cpu_milli": (1000 * cpu).astype(int),
        "memory_mib": (8192 * memory).astype(int),
        "num_gpu": gpus,
        "gpu_milli": milli,
        "gpu_spec": np.where(gpus > 0, draw.choice(["", *_MODELS], count, p=[0.8, 0.1, 0.1]), ""),
        "replicas": replicas,
        "creation_time": draw.exponential(gap, count).cumsum().round(3),
        "duration": durations.astype(int),
    }
    if case.strategy:
        shares = np.linspace(1, 2, _QUEUES)
        columns["queue"] = draw.choice([f"team-{number}" for number in range(_QUEUES)], count, p=shares / shares.sum())
        columns["priority"] = draw.choice([0, 100, 1000], count, p=[0.6, 0.3, 0.1])
    pd.DataFrame(columns).to_csv(folder / "jobs.csv", index=False)
    lines = (f"node-{number:04},96000,786432,8,{_MODELS[number % 2]}\n" for number in range(nodes))
    (folder / "nodes.csv").write_text("sn,cpu_milli,memory_mib,gpu,model\n" + "".join(lines))
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
    spec = {"cohortName": "all", "queueingStrategy": case.strategy, "preemption": preemption}
    quota = {model.lower(): nodes * 4 // _QUEUES for model in _MODELS}
    objects = [kueue_objects.flavor(model.lower(), model) for model in _MODELS]
    objects += [kueue_objects.cluster_queue(f"team-{number}", quota, **spec) for number in range(_QUEUES)]
    kueue_objects.write(folder / "queues.yaml", objects)


def race_the_naive_one(folder: Path) -> str:
    """On a small case, since the naive time grows with the nodes and the backlog. The gap only widens with size."""
    import pandas as pd
    import yaml

    from nightrig.simulator import Job, Settings, inputs, replay
    from tests.support.simulator import naive_replay

    count, settings = 1000, Settings(weights={"BestFit": 1000})
    write_input(folder, CASES["queues"], count, 24)
    rows = pd.read_csv(folder / "jobs.csv", keep_default_na=False).to_dict("records")
    jobs = [Job(**row | {"creation_time": round(row["creation_time"])}) for row in rows]
    nodes, objects = inputs.read_nodes(folder / "nodes.csv"), yaml.safe_load_all((folder / "queues.yaml").read_text())
    started = time.process_time()
    expected = naive_replay.Replay(nodes, jobs, list(objects), settings)
    slow, taken = time.process_time() - started, []
    for _ in range(3):  # The first loads compiled code.
        started = time.process_time()
        result = replay(nodes, jobs, settings, queues=folder / "queues.yaml")
        taken.append(time.process_time() - started)
    same = result.jobs["start"].to_pylist() == [workload.start for workload in expected.workloads]
    return (
        f"{count:,} jobs on {len(nodes)} nodes, queues: naive {slow:.1f} s CPU, `replay` {1e3 * min(taken):.0f} ms, "
        f"{slow / min(taken):,.0f}x faster, with {'the same' if same else 'DIFFERENT'} starts"
    )


if __name__ == "__main__":
    main()
