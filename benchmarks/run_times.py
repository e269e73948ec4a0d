"""How long `nightrig run` takes, cluster start included, each time beside a baseline.

.venv/bin/python benchmarks/run_times.py                   # warm, against starting and stopping the cluster alone
.venv/bin/python benchmarks/run_times.py --against DIR     # and against another checkout, after its `make setup`
.venv/bin/python benchmarks/run_times.py katib_e2e --all   # these runs, one by one, in place of the default one
.venv/bin/python benchmarks/run_times.py --cold            # the first run too, with an empty cache
.venv/bin/python benchmarks/run_times.py --waits           # four waits of 20 seconds, against one
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nightrig import platforms

OURS = Path(sys.executable).with_name("nightrig")
UP = ["sandbox", "up", "--with=mpi-operator", "--with=katib", "--with=appwrapper"]
DOWN = ["sandbox", "down"]
WAITS = """
from nightrig import ApplyOperator, ConditionSensor, scenario

CHECKS = [f"W{number}" for number in range(COUNT)]

@scenario(checks=dict.fromkeys(CHECKS, "It stays"))
def waits():
    made = ApplyOperator(task_id="apply", manifest={"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}})
    for check in CHECKS:
        ConditionSensor(task_id=check, check=check, resource=made.output, until="create", stable_for=20)

waits()
"""


def seconds(home: Path, *commands: list[str], program: Path = OURS) -> float:
    began, environment = time.monotonic(), {**os.environ, "NIGHTRIG_HOME": str(home)}
    for words in commands:
        done = subprocess.run([program, *words], cwd=home.parent, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
    return time.monotonic() - began


def measure_waits(home: Path) -> None:
    seconds(home, ["sandbox", "up"])
    times = []
    for count in (1, 4):
        (home.parent / "waits.py").write_text(WAITS.replace("COUNT", str(count)))
        times.append(seconds(home, ["run", "waits.py"]))
    print(f"four waits: {times[1]:.1f} s, {times[1] / times[0]:.2f} times the {times[0]:.1f} s of one")


def measure_runs(home: Path, other: Path | None, rounds: int, runs: list[list[str]]) -> None:
    """The checkouts take turns, so that a change in the machine's speed affects both."""
    programs = [OURS, *([other / ".venv/bin/nightrig"] if other else [])]
    homes = [home, home.with_name("other")]
    for program, each in zip(programs, homes, strict=False):
        seconds(each, UP, DOWN, program=program)  # The first start in a home unpacks the images.
    alone = seconds(home, UP, DOWN)
    for words in runs:
        times: list[list[float]] = [[] for _ in programs]
        for _ in range(rounds):
            for program, each, measured in zip(programs, homes, times, strict=False):
                measured.append(seconds(each, words, program=program))
        ours = statistics.median(times[0])
        print(f"{' '.join(words)}: {ours:.0f} s, {ours / alone:.1f} times the {alone:.0f} s of the cluster alone")
        if other:
            theirs = statistics.median(times[1])
            print(f"      {ours / theirs:.2f} times the {theirs:.0f} s of {other}")
        print("each round:", *([round(each) for each in measured] for measured in times), flush=True)


def run_of(scenario: str) -> list[str]:
    params = next((each.sandbox_params for each in platforms.specs() if each.scenario == scenario), {})
    return ["run", scenario, *(["--conf", json.dumps(params)] if params else [])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="DAG_ID")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--against", type=lambda text: Path(text).resolve(), metavar="DIR")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("--waits", action="store_true")
    args = parser.parse_args()
    print(f"load average {os.getloadavg()[0]:.1f}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        try:
            if args.cold:
                os.environ["NIGHTRIG_CACHE"] = f"{folder}/cache"
                print(f"first run: {seconds(home, ['run']):.0f} s")
            if args.waits:
                measure_waits(home)
            else:
                runs = [*map(run_of, args.scenarios), *([["run", "--all"]] if args.all else [])]
                measure_runs(home, args.against, args.rounds, runs or [["run"]])
        finally:
            for each in (home, home.with_name("other")):
                seconds(each, [*DOWN, "--purge"])


if __name__ == "__main__":
    main()
