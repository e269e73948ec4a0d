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
from collections.abc import Callable, Sequence
from pathlib import Path

from waiting import trials, triggerer, waiters
from waiting.stage import Stage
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
            met.append(parts[name]())
            loads = ", ".join(f"{each:.1f}" for each in os.getloadavg())
            print(
                f"Target {'met' if met[-1] else 'MISSED'}. Load average {loads} on {os.cpu_count()} cores.\n",
                flush=True,
            )
    return 0 if all(met) else 1


async def _side_by_side(
    sandbox: Sandbox, folder: Path, plan: Callable[[waiters.Waiter], list[Trial]]
) -> dict[str, list[Trial]]:
    """All at once, so that all meet the same load."""
    programs = waiters.Programs(kubectl=Path(sandbox.kubectl_command()[0]), chainsaw=await waiters.install_chainsaw())

    async def play(number: int, waiter: waiters.Waiter) -> list[Trial]:
        planned = plan(waiter)
        async with Stage(sandbox.kubeconfig, planned).set_up(folder / str(number)) as place:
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
    real = [
        statistics.median(each.lasted for all_ in played.values() for each in all_ if each.length == length)
        for length in trials.LENGTHS
    ]
    _row("(they really lasted, median)", [f"{each * 1000:.0f} ms" for each in real])
    print("Delay to notice a state that lasts")
    _row("", ["median", "worst", "by kubectl's"])
    delays = {name: [each.delay for each in all_ if not each.length] for name, all_ in played.items()}
    for name, found in delays.items():
        ratio = statistics.median(found) / statistics.median(delays[waiters.KUBECTL])
        _row(name, [f"{statistics.median(found) * 1000:,.0f} ms", f"{max(found) * 1000:,.0f} ms", f"{ratio:,.1f}x"])
    return all(each.was_seen for each in played[waiters.OURS] if each.length)


def _requests(play: Play) -> bool:
    played = play(lambda _: [Trial("trial-0000", Moment.DURING, length=0, after=60 * _IDLE_MINUTES)])
    rates = {name: trial.requests / _IDLE_MINUTES for name, (trial,) in played.items()}
    print(f"API requests in a wait of {_IDLE_MINUTES} minutes, the opening ones included")
    _row("", ["a minute", "by ours"])
    for name, rate in rates.items():
        _row(name, [f"{rate:,.1f}", f"{rate / rates[waiters.OURS]:,.1f}x"])
    return rates[waiters.OURS] <= rates[waiters.CHAINSAW] / 100


def _row(name: str, cells: Sequence[str]) -> None:
    print(f"  {name:<30}" + "".join(f"{each:>14}" for each in cells))


if __name__ == "__main__":
    sys.exit(main())
