"""`nightrig airflow`: Airflow's own command, for the service that `nightrig up` runs."""

import argparse
import os
import sys

from nightrig.errors import SetupError
from nightrig.service import configuration, control
from nightrig.service.layout import Layout


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "For example: nightrig airflow dags list"
    parser.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARGS")


def execute(args: argparse.Namespace) -> int:
    layout = Layout()
    if not control.is_running(layout):
        raise SetupError("nightrig is not up. Start it with: nightrig up")
    arguments = args.arguments[1:] if args.arguments[:1] == ["--"] else args.arguments
    os.execve(sys.executable, [sys.executable, "-P", "-m", "airflow", *arguments], configuration.environment(layout))
