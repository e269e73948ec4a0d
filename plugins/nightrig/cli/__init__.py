"""The `nightrig` command. Each subcommand is a module here, with `configure(parser)` and `execute(args)`."""

import argparse
import importlib
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version

from nightrig.cli import streams
from nightrig.errors import SetupError

_COMMANDS = {
    "run": "run scenarios to the end and write their reports",
    "new": "write a working scenario with its manifest, to start from",
    "doctor": "say what each scenario lacks on this machine or on a cluster, and how to get it",
    "manifests": "print what a run would submit, and the images to mirror",
    "katib": "test one Katib Experiment on the current cluster, as Katib's own e2e script does",
    "rehearse-upgrade": "upgrade an operator in the middle of real work, roll it back, and report what changed",
    "up": "start Airflow with its UI and the nightly schedules, and leave them running",
    "down": "stop Airflow and the sandbox, and keep the history",
    "history": "show what is red, since when, what changed, and what is flaky",
    "airflow": "run Airflow's own command against the running service",
    "sandbox": "start, stop and inspect the local cluster",
    "simulate": "run one GPU-scheduling simulation",
    "replay": "replay jobs through Kueue's queues, and report how long they wait and why",
    "sweep": "simulate traces x policies x seeds, and report",
    "traces": "get traces for the simulator",
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # The process is ours, and not that of a caller.
        streams.leave_ascii_locale()
        streams.protect()
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="nightrig", description="Check a Kubernetes ML platform, with evidence.")
    parser.add_argument("--version", action="version", version=f"nightrig {version('nightrig')}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if arguments[:1] == [name]:  # Import only the chosen command, for a quick start.
            command = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
            command.configure(subparser)
            subparser.set_defaults(_execute=command.execute)
    args = parser.parse_args(arguments)
    try:
        return int(args._execute(args))
    except SetupError as error:
        from nightrig.redaction import Redactor

        print(f"error: {Redactor.from_environment(arguments).hide(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
