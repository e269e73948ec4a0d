"""`nightrig history`: print the overview of past runs."""

import argparse

from rich.console import Console

from nightrig import storage
from nightrig.errors import SetupError, did_you_mean
from nightrig.reports import history, overview, terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It reads NIGHTRIG_STORAGE and needs no running Airflow."
    parser.add_argument("scenarios", nargs="*", metavar="DAG_ID", help="default: all that have run")
    parser.add_argument("--nights", type=int, default=overview.NIGHTS, metavar="N", help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print it as JSON")


def execute(args: argparse.Namespace) -> int:
    if not 1 <= args.nights <= overview.MAX_NIGHTS:
        raise SetupError(f"--nights is {args.nights}. Give a number from 1 to {overview.MAX_NIGHTS}.")
    stored = history.dag_ids()
    for name in args.scenarios:
        if name not in stored:
            known = f"These have: {', '.join(stored)}." if stored else "Run it, or set NIGHTRIG_STORAGE."
            raise SetupError(f"{name!r} has no runs in {storage.shown()}.{did_you_mean(name, stored)} {known}")
    loaded = overview.load(dict.fromkeys(args.scenarios or stored), args.nights)
    if args.json:
        print(loaded.model_dump_json(indent=1))
        return 0
    console = Console(highlight=False, soft_wrap=True)
    for line in terminal.lines(loaded):
        console.print(line)
    if not loaded.scenarios:
        print(f"There are none in {storage.shown()}. Start one with `nightrig run`, or set NIGHTRIG_STORAGE.")
    return 0
