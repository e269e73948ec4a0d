"""The same waits for our sensor, a stock Airflow poke sensor, `kubectl wait` and Chainsaw; and 500 in one triggerer.

.venv/bin/python benchmarks/alternatives.py [states] [requests] [triggerer]

It uses the sandbox, and builds Chainsaw the first time. docs/comparison.md describes the method. It exits with 1 if our
sensor misses a state, makes over a hundredth of the requests of Chainsaw's assert, or a wait in the triggerer is lost.
"""

import argparse
import asyncio
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from waiting import trials, triggerer, waiters
from waiting.stage import GRACE_SECONDS, Stage
from waiting.trials import Moment, Trial

from nightrig.sandbox import Sandbox

_PARTS = ("states", "requests", "triggerer")
_IDLE_MINUTES = 3

Play = Callable[[Callable[[waiters.Waiter], list[Trial]]], dict[str, list[Trial]]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="|".join(_PARTS), help="default: all")
    parser.add_argument("--trials", type=int, default=20, help="for each figure (default: 20)")
    parser.add_argument("--waits", type=int, default=500, help="for the triggerer (default: 500)")
    args = parser.parse_args()
    if set(args.parts) - set(_PARTS) or min(args.trials, args.waits) < 1:
        parser.error(f"choose parts from {', '.join(_PARTS)}, and give counts from 1")
    with Sandbox().borrowed() as sandbox, tempfile.TemporaryDirectory() as folder:

        def play(plan: Callable[[waiters.Waiter], list[Trial]]) -> dict[str, list[Trial]]:
            return asyncio.run(_side_by_side(sandbox, Path(tempfile.mkdtemp(dir=folder)), plan))

        parts = {
            "states": lambda: _states(play, args.trials),
            "requests": lambda: _requests(play),
            "triggerer": lambda: triggerer.measure(sandbox, Path(folder), args.waits),
        }
        met = []
        for name in args.parts or _PARTS:
            began = time.monotonic()
            met.append(parts[name]())
            print(f"Target {'met' if met[-1] else 'MISSED'}, in {time.monotonic() - began:.0f} s.", end=" ")
            print(f"Load over five minutes: {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores.\n", flush=True)
    return 0 if all(met) else 1


async def _side_by_side(
    sandbox: Sandbox, folder: Path, plan: Callable[[waiters.Waiter], list[Trial]]
) -> dict[str, list[Trial]]:
    """All at once, so that all meet the same load."""
    programs = waiters.Programs(kubectl=Path(sandbox.kubectl_command()[0]), chainsaw=await waiters.install_chainsaw())

    async def play(number: int, waiter: waiters.Waiter) -> list[Trial]:
        planned = plan(waiter)
        async with Stage(sandbox.kubeconfig, planned, watches=not waiter.period).set_up(folder / str(number)) as place:
            ends = await waiter.run(programs, place, [each.name for each in planned])
        for each in planned:
            each.ended = ends[each.name]
        return planned

    async with asyncio.TaskGroup() as group:
        played = {each.name: group.create_task(play(number, each)) for number, each in enumerate(waiters.ALL)}
    return {name: task.result() for name, task in played.items()}


def _states(play: Play, count: int) -> bool:
    played = play(lambda waiter: trials.mixed(count, waiter.period))
    for moment in Moment:
        print(f"States seen, of {count}: {moment.value}")
        _row("", [f"{length * 1000:g} ms" for length in trials.LENGTHS])
        for name, all_ in played.items():
            groups = ([each for each in all_ if (each.moment, each.length) == (moment, n)] for n in trials.LENGTHS)
            _row(name, [f"{statistics.mean(each.was_seen for each in group):.0%}" for group in groups])
    _distortion([each for all_ in played.values() for each in all_ if each.length])
    print("Delay to notice a state that lasts")
    _row("", ["median", "worst", "by kubectl's"])
    delays = {name: [each.delay for each in all_ if not each.length] for name, all_ in played.items()}
    for name, found in delays.items():
        ratio = statistics.median(found) / statistics.median(delays[waiters.KUBECTL])
        _row(name, [f"{statistics.median(found) * 1000:,.0f} ms", f"{max(found) * 1000:,.0f} ms", f"{ratio:,.1f}x"])
    return all(each.was_seen for each in played[waiters.OURS] if each.length)


def _distortion(flashed: Sequence[Trial]) -> None:
    """A loaded machine stretches short states, and could make a tool that saw one end too late to be credited."""
    print("How long the states really lasted")
    real = [sorted(each.lasted for each in flashed if each.length == length) for length in trials.LENGTHS]
    for name, share in (("median", 0.5), ("90th percentile", 0.9)):
        _row(name, [f"{each[int(len(each) * share)] * 1000:,.0f} ms" for each in real])
    spare = min(each.lit_for_good - each.ended for each in flashed if each.was_seen)
    print(f"  The slowest sighting had {spare:.1f} s to spare, of the {GRACE_SECONDS} s allowed.")


def _requests(play: Play) -> bool:
    played = play(lambda _: [Trial("trial-0000", Moment.DURING, length=0, after=60 * _IDLE_MINUTES, is_metered=True)])
    rates = {name: trial.requests / _IDLE_MINUTES for name, (trial,) in played.items()}
    print(f"One wait of {_IDLE_MINUTES} minutes, its opening requests included")
    _row("", ["requests/min", "by ours", "memory", "of a core"])
    for name, (trial,) in played.items():
        cost = [f"{trial.cost.megabytes:.0f} MB", f"{trial.cost.core_share:.2%}"]
        _row(name, [f"{rates[name]:,.1f}", f"{rates[name] / rates[waiters.OURS]:,.1f}x", *cost])
    return rates[waiters.OURS] <= rates[waiters.CHAINSAW] / 100


def _row(name: str, cells: Sequence[str]) -> None:
    print(f"  {name:<30}" + "".join(f"{each:>14}" for each in cells))


if __name__ == "__main__":
    sys.exit(main())
