"""`nightrig run`: scenarios to their end, with no server."""

import argparse
import functools
from pathlib import Path

from nightrig.cli import clusters, job_summary, selection
from nightrig.errors import SetupError
from nightrig.profiles.model import DEFAULT_CONNECTION
from nightrig.runner.batch import Batch
from nightrig.sandbox import parse_addon
from nightrig.sandbox.addons.registry import merge_requests


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit code: 0 passed, 1 a check failed, 2 bad input or set-up."
    default = f"default: all of the profile, or {', '.join(selection.scenarios())}"
    parser.add_argument("scenarios", nargs="*", metavar="DAG_ID|FILE", help=default)
    selection.add_arguments(parser)
    selection.add_cluster_arguments(parser)
    parser.add_argument(
        "--with",
        dest="addons",
        action="append",
        default=[],
        metavar="ADDON",
        help="an operator to install, on the sandbox or on a throwaway cluster given by --kubeconfig: "
        "NAME, NAME@VERSION for a release, NAME=PATH for a checkout (repeatable)",
    )
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="for the reports (default: out)")
    parser.add_argument("--verbose", action="store_true", help="show Airflow's log too")


def execute(args: argparse.Namespace) -> int:
    sources = selection.sources(args.scenarios, args)
    conf, addons = selection.conf(args.conf), merge_requests(map(parse_addon, args.addons))
    selection.vet_cluster_arguments(sources, args)
    selection.insist_on_sound_profiles(sources)
    sources = [selection.connected(each, args) for each in sources]
    if addons and not any(each.profile.settings.connection == DEFAULT_CONNECTION for each in sources):
        raise SetupError("--with installs nothing through a profile's connection. Add --kubeconfig FILE.")
    batch = Batch(sources, conf, args.out, verbose=args.verbose)
    if args.kubeconfig:
        code = batch.run(functools.partial(clusters.own, args.kubeconfig.expanduser(), args.context, addons))
    else:
        code = batch.run(functools.partial(clusters.sandboxed, addons))
    job_summary.append(batch.records)
    return code
