"""`nightrig history`: print the overview of past runs, or compare two of them."""

import argparse
import sys
from collections.abc import Iterable, Sequence

from pydantic import BaseModel
from rich.console import Console, RenderableType

from nightrig import storage
from nightrig.errors import SetupError, did_you_mean
from nightrig.reports import comparison, history, overview, prometheus, terminal
from nightrig.reports.history import Verdict


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It reads NIGHTRIG_STORAGE and needs no running Airflow."
    parser.add_argument("scenarios", nargs="*", metavar="DAG_ID", help="default: all that have run")
    parser.add_argument("--nights", type=int, default=overview.NIGHTS, metavar="N", help="default: %(default)s")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print it as JSON")
    formats.add_argument("--prometheus", action="store_true", help="print states, ages and measurements as metrics")
    parser.add_argument(
        "--compare",
        nargs="*",
        metavar="RUN",
        help="compare two runs check by check: each a run id, a run's folder, a date, previous or latest "
        "(default: the last two). With two DAG ids, the first run is of the first.",
    )


def execute(args: argparse.Namespace) -> int:
    if not 1 <= args.nights <= overview.MAX_NIGHTS:
        raise SetupError(f"--nights is {args.nights}. Give a number from 1 to {overview.MAX_NIGHTS}.")
    if args.prometheus and args.compare is not None:
        raise SetupError("A comparison has no metrics. Leave out --compare or --prometheus.")
    stored = history.dag_ids()
    for name in args.scenarios:
        if name not in stored:
            known = f"These have: {', '.join(stored)}." if stored else "Run it, or set NIGHTRIG_STORAGE."
            raise SetupError(f"{name!r} has no runs in {storage.shown()}.{did_you_mean(name, stored)} {known}")
    if args.compare is not None:
        return _compare(args, stored)
    loaded = overview.load(dict.fromkeys(args.scenarios or stored), args.nights)
    if args.prometheus:
        sys.stdout.buffer.write(prometheus.render(loaded).encode(errors="replace"))  # UTF-8 in any locale.
        return 0
    _print(loaded, terminal.lines(loaded), as_json=args.json)
    if not (loaded.scenarios or args.json):
        print(f"There are none in {storage.shown()}. Start one with `nightrig run`, or set NIGHTRIG_STORAGE.")
    return 0


def _compare(args: argparse.Namespace, stored: Sequence[str]) -> int:
    dag_ids = [*args.scenarios, *(each for each in args.compare if each in stored)]  # --compare takes all that follows.
    names = [each for each in args.compare if each not in stored]
    if len(names) > 2 or len(dag_ids) > 2:
        raise SetupError("--compare takes two runs, as in `nightrig history DAG_ID --compare 2027-01-30 latest`.")
    defaults = [comparison.LATEST if dag_ids[1:] else comparison.PREVIOUS, comparison.LATEST]
    first, second = names + defaults[len(names) :]
    before = _find(dag_ids[:1] or stored, first)
    after = _find(dag_ids[-1:] or ([before.dag_id] if comparison.find(before.dag_id, second) else stored), second)
    compared = comparison.compare(before, after)
    _print(compared, terminal.comparison_lines(compared), as_json=args.json)
    return 0


def _print(model: BaseModel, lines: Iterable[RenderableType], *, as_json: bool) -> None:
    if as_json:
        print(model.model_dump_json(indent=1))
        return
    console = Console(highlight=False, soft_wrap=True)
    for line in lines:
        console.print(line)


def _find(dag_ids: Sequence[str], name: str) -> Verdict:
    found = list(filter(None, (comparison.find(each, name) for each in dag_ids)))
    if len(found) > 1:
        having = ", ".join(each.dag_id for each in found)
        raise SetupError(f"Several scenarios have a run {name!r}: {having}. Name one before --compare.")
    if not found:
        folders = [each.folder for dag_id in dag_ids[:1] for each in history.verdicts_of(dag_id)[-3:]]
        latest = f" The latest of {dag_ids[0]} are: {', '.join(folders)}." if folders else ""
        raise SetupError(
            f"There is no run {name!r} of {', '.join(dag_ids) or 'any scenario'} in {storage.shown()}. "
            f"Give a run id, a run's folder or a date.{latest}"
        )
    return found[0]
