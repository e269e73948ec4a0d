"""The soak's results, a line of JSON for each run. `python -m tests.support.faults.ledger FILE` counts them."""

import collections
import json
import sys
from pathlib import Path


def read(file):
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def append(file, run):
    with file.open("a") as lines:
        lines.write(json.dumps(run) + "\n")


def is_right(run):
    return run["outcome"] == run["expected"]


def is_clean(run):
    return not any(run["left"].values())


def counts(runs):
    """Of every run in the file: one that went wrong still counts after it has been repeated."""

    def listed(counter):
        return ", ".join(f"{count} {name}" for name, count in sorted(counter.items()))

    lines = []
    for dag_id in sorted({run["dag_id"] for run in runs}):
        own = [run for run in runs if run["dag_id"] == dag_id]
        verdicts = collections.Counter(run["outcome"]["verdict"] for run in own)
        lines.append(f"{dag_id}: {len(own)} runs ({listed(verdicts)}), {sum(not is_right(run) for run in own)} wrong")
    faults = sum((collections.Counter(run["faults"]) for run in runs), collections.Counter())
    left = {kind: sum(len(run["left"][kind]) for run in runs) for kind in ("objects", "processes", "mounts")}
    broken = sum(run["expected"]["verdict"] != "passed" for run in runs)
    return [
        *lines,
        f"in all: {len(runs)} runs, {broken} of them on a failing input; {sum(run['pods'] for run in runs)} pods",
        f"wrong verdicts: {sum(not is_right(run) for run in runs)}",
        f"faults: {faults.total()} in {sum(run['requests'] for run in runs)} requests ({listed(faults)})",
        f"left behind: {listed(left)}",
        f"commits: {listed(collections.Counter('on ' + run['commit'] for run in runs))}",
    ]


if __name__ == "__main__":
    print("\n".join(counts(read(Path(sys.argv[1])))))
