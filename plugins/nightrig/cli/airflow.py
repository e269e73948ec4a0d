"""`nightrig airflow`: Airflow's own command, for the service that `nightrig up` runs."""

import argparse
import os
import sys

from nightrig.errors import SetupError
from nightrig.service import configuration, control
from nightrig.service.layout import Layout

_AIRFLOW = (
    "import runpy, nightrig.cli.streams as streams; streams.protect(); "
    "runpy.run_module('airflow', run_name='__main__', alter_sys=True)"
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "For example: nightrig airflow dags list"
    parser.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARGS")


def execute(args: argparse.Namespace) -> int:
    layout = Layout()
    if not control.is_running(layout):
        raise SetupError("nightrig is not up. Start it with: nightrig up")
    arguments = args.arguments[1:] if args.arguments[:1] == ["--"] else args.arguments
    os.execve(sys.executable, [sys.executable, "-P", "-c", _AIRFLOW, *arguments], configuration.environment(layout))
