"""`nightrig sandbox`: start, stop and use the local cluster."""

import argparse
import os
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nightrig.sandbox import Sandbox, parse_addon
from nightrig.sandbox.addons import registry


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    up = actions.add_parser("up", help="start the cluster and leave it running")
    add_addon_argument(up, f"{', '.join(registry.ADDONS)}; NAME@VERSION for a release, NAME=PATH for a checkout")
    up.set_defaults(action=_up)

    down = actions.add_parser("down", help="stop the cluster; its objects are lost and its images kept")
    down.add_argument("--purge", action="store_true", help="also delete its state, loaded images included")
    down.set_defaults(action=_down)

    actions.add_parser("status", help="say whether it runs, and with what; exit 1 if not").set_defaults(action=_status)
    actions.add_parser("kubeconfig", help="print the path of its kubeconfig").set_defaults(action=_kubeconfig)

    kubectl = actions.add_parser("kubectl", help="run kubectl against it", usage="%(prog)s -- ARGS")
    kubectl.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARGS")
    kubectl.set_defaults(action=_kubectl)

    load = actions.add_parser("load", help="import an image of your own; it stays across restarts")
    load.add_argument("source", metavar="IMAGE|ARCHIVE", help="a name in a registry, or a file from `docker save`")
    load.set_defaults(action=_load)


def add_addon_argument(parser: argparse.ArgumentParser, text: str) -> None:
    text += " (repeatable)"
    parser.add_argument("--with", dest="addons", action="append", default=[], metavar="ADDON", help=text)


def execute(args: argparse.Namespace) -> int:
    with signals_as_ctrl_c():
        return int(args.action(Sandbox(), args))


@contextmanager
def signals_as_ctrl_c() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that the cleanup runs."""
    with ExitStack() as restore:
        # A shell starts its background jobs with SIGINT ignored, so that one needs its handler back.
        restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                before = signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
                restore.callback(signal.signal, number, before)
        yield


def _up(sandbox: Sandbox, args: argparse.Namespace) -> int:
    sandbox.up([parse_addon(text) for text in args.addons])
    return _status(sandbox, args)


def _down(sandbox: Sandbox, args: argparse.Namespace) -> int:
    sandbox.down(purge=args.purge)
    print("The sandbox is stopped, and its state deleted." if args.purge else "The sandbox is stopped.")
    return 0


def _status(sandbox: Sandbox, args: argparse.Namespace) -> int:
    if not sandbox.running:
        print("The sandbox is not running. Start it with: nightrig sandbox up")
        return 1
    addons = ", ".join(f"{name} {version}" for name, version in sandbox.addons.items())
    print(f"The sandbox is running, with {addons or 'no add-ons'}.")
    print(f"export KUBECONFIG={shlex.quote(str(sandbox.kubeconfig))}")
    return 0


def _kubeconfig(sandbox: Sandbox, args: argparse.Namespace) -> int:
    print(sandbox.kubeconfig)
    return 0


def _load(sandbox: Sandbox, args: argparse.Namespace) -> int:
    for name in sandbox.load(args.source):
        print(f"Loaded {name}")
    return 0


def _kubectl(sandbox: Sandbox, args: argparse.Namespace) -> int:
    arguments = args.arguments[1:] if args.arguments[:1] == ["--"] else args.arguments
    command = [*sandbox.kubectl_command(), *arguments]
    sys.stdout.flush()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and kubectl would inherit that.
    os.execv(command[0], command)
