"""`nightrig replay`: jobs through Kueue's queues and onto nodes, with time."""

import argparse
import dataclasses
import json
import logging
from pathlib import Path

from nightrig import simulator
from nightrig.cli import tables
from nightrig.errors import SetupError
from nightrig.simulator import files
from nightrig.simulator.experiment import flags
from nightrig.simulator.policies import POLICIES
from nightrig.simulator.queueing import DEFAULT_POLICY
from nightrig.simulator.settings import DEFAULT_SEED, Settings, check_choice


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --nodes FILE --jobs FILE [--queues FILE] --out DIR [FLAG]..."
    parser.epilog = "example: nightrig replay --nodes nodes.csv --jobs jobs.csv --queues queues.yaml --out out/replay"
    add = parser.add_argument
    add("--nodes", type=Path, required=True, metavar="FILE", help="a CSV node list, or Kubernetes YAML")
    jobs_help = "a CSV pod list with creation_time, and duration or deletion_time; optionally replicas, queue, priority"
    add("--jobs", type=Path, required=True, metavar="FILE", help=jobs_help)
    add("--queues", type=Path, metavar="FILE", help="Kueue's objects (default: one best-effort queue with no quota)")
    add("--out", type=Path, required=True, metavar="DIR", help="where jobs.csv, the Parquet files and the report go")
    policy_help = (
        f"a placement policy, or a Python file with your own (default: {DEFAULT_POLICY}); or mix them as below"
    )
    add("--policy", metavar="NAME", help=policy_help)
    add("--arrival-rate", type=float, default=1, metavar="FACTOR", help="let the jobs arrive this many times as fast")
    add("--seed", type=int, default=DEFAULT_SEED, help="breaks ties between nodes (default: %(default)s)")
    add("--json", action="store_true", help="print the summary as JSON")
    flags.add_policy_flags(parser)


def execute(args: argparse.Namespace) -> int:
    from nightrig.simulator.queueing import output, report  # Help needs no Numba.
    from nightrig.simulator.queueing import queues as queue_files

    logging.basicConfig(format="warning: %(message)s")
    settings, own_policy = _choose_policy(args)
    written = args.out / report.JOBS_CSV
    if written.resolve() in (args.jobs.resolve(), (args.jobs / report.JOBS_CSV).resolve()):
        raise SetupError(f"{written}: the results would replace the jobs; give --out another folder")
    files.make_folder(args.out)
    queues = queue_files.read(args.queues) if args.queues else None
    result = simulator.replay(
        args.nodes, args.jobs, settings, queues=queues, arrival_rate=args.arrival_rate, policy=own_policy
    )
    subtitle = f"placed by {own_policy.name if own_policy else ' and '.join(settings.enabled)}"
    if args.arrival_rate != 1:
        subtitle += f", at {args.arrival_rate:g} times the arrival rate"
    output.write(result, args.out, subtitle, report.unmodelled_tables({args.queues.name: queues} if queues else {}))
    if never_fit := result.summary["never_fit"]:
        logging.getLogger(__name__).warning("%s of the jobs can never fit; %s says why", f"{never_fit:,}", written)
    if args.json:
        print(json.dumps(result.summary, indent=1))
        return 0
    for table in report.headline_tables(result):
        tables.print_table(table, left=("Queue", "Cause", "Reason", "The first", "Meaning"))
    print(f"{report.describe(result.summary)}; {subtitle}")
    print(f"Report: {args.out / report.PAGE}")
    return 0


def _choose_policy(args: argparse.Namespace) -> tuple[Settings, Path | None]:
    """Return the settings, and the file of the user's own policy if there is one."""
    settings = flags.to_settings(args)
    if settings.enabled:
        if args.policy:
            raise SetupError(f"--policy and -{next(iter(settings.enabled))} both choose the policy; give one of them")
        return settings, None
    name = args.policy or DEFAULT_POLICY
    if name.lower().endswith(".py"):
        return settings, Path(name)
    check_choice("policy", name, POLICIES)
    return dataclasses.replace(settings, weights={name: 1000}), None
