"""`nightrig down`: stop what `nightrig up` started."""

import argparse

from nightrig.sandbox import Sandbox
from nightrig.service import control
from nightrig.service.layout import Layout


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Airflow's database, the reports and their history stay for the next `nightrig up`."


def execute(args: argparse.Namespace) -> int:
    layout, sandbox = Layout(), Sandbox()
    with control.command_lock(layout):
        was_up = control.is_running(layout) or sandbox.running
        control.stop(layout)
        sandbox.down()
    print("nightrig is down. The next `nightrig up` has all the history." if was_up else "nightrig was not up.")
    return 0
