"""`nightrig up`: Airflow with its UI, beside the sandbox or against the user's cluster."""

import argparse
import asyncio
import contextlib
import sys
from pathlib import Path, PurePosixPath

from nightrig import paths
from nightrig.cli import selection
from nightrig.cli.sandbox import add_addon_argument, signals_as_ctrl_c
from nightrig.errors import SetupError
from nightrig.kube.api import kubeconfig
from nightrig.profiles import reading
from nightrig.sandbox import Sandbox, parse_addon
from nightrig.sandbox.addons import registry
from nightrig.sandbox.packages import cache, conda
from nightrig.service import control, postgres, validation
from nightrig.service.layout import USER, Launch, Layout
from nightrig.settings import Settings, absolute

_PORT = 8080
_CONNECT_SECONDS = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It keeps running until `nightrig down`. Run it again to see the address and the password."
    selection.add_cluster_arguments(parser)
    add_addon_argument(parser, "another operator for the sandbox, or another version: NAME, NAME@VERSION or NAME=PATH")
    parser.add_argument("--dags", type=Path, metavar="DIR", help="a folder with scenarios of your own")
    parser.add_argument("--port", type=int, help=f"on 127.0.0.1 (default: {_PORT}; 0 for any free one)")


def execute(args: argparse.Namespace) -> int:
    _validate_arguments(args)
    Settings().validate("expiry")
    _warn_of_broken_profiles()
    layout = Layout()
    with signals_as_ctrl_c(), control.command_lock(layout):
        if control.is_running(layout):
            _resume(args, layout.launch())
        else:
            _start(args, layout)
        _print_status(layout)
    return 0


def postgres_programs() -> Path:
    """Return the folder of PostgreSQL's programs, which are installed on first use."""
    packages = (f"postgresql={postgres.VERSION}",)
    environment = conda.Environment(
        "database", "40 MB, about 10 s", packages, cache_seen_at=PurePosixPath(cache.root())
    )
    return asyncio.run(environment.ensure()) / "bin"


def _validate_arguments(args: argparse.Namespace) -> None:
    if sys.platform != "linux":
        raise SetupError("`nightrig up` needs Linux. Elsewhere use docker-compose.yaml.")
    if args.kubeconfig and args.addons:
        raise SetupError("--with installs into the sandbox only. Install the operator in your cluster, and drop it.")
    selection.validate_cluster_arguments([], args)
    if args.dags and not args.dags.expanduser().is_dir():
        raise SetupError(f"--dags: there is no folder {args.dags}. Give the folder that holds your DAG files.")
    if args.dags and absolute(args.dags) == paths.dags():
        raise SetupError(f"--dags: the scenarios in {args.dags} are always there. Drop --dags.")


def _warn_of_broken_profiles() -> None:
    """Only warn: a broken profile's own DAGs report it, and the others run."""
    if file := Settings().profiles:
        for problem in dict.fromkeys(each.problem for each in reading.read(file) if each.problem):
            print(f"warning: {problem}", file=sys.stderr)


def _start(args: argparse.Namespace, layout: Layout) -> None:
    control.stop(layout)  # Processes left by a crash may still hold the port.
    addons = registry.merge_requests(map(parse_addon, [*args.addons, *registry.DEFAULT_ADDONS]))
    own_dags = absolute(args.dags) if args.dags else layout.airflow / "dags"
    validation.validate(own_dags)
    port = control.free_port(_PORT if args.port is None else args.port)
    sandbox = Sandbox()
    if args.kubeconfig:
        cluster = kubeconfig.open_cluster(args.kubeconfig.expanduser(), args.context, _CONNECT_SECONDS)
        kubeconfig.check_connection(cluster)
    with contextlib.nullcontext() if args.kubeconfig else sandbox.borrowed(addons):  # A failure stops it again.
        launch = Launch(
            port=port,
            postgres=str(postgres_programs()),
            database_port=control.free_port(),
            kubeconfig=str(absolute(args.kubeconfig or sandbox.kubeconfig)),
            context=args.context,
            own_dags=str(own_dags),
            on_sandbox=not args.kubeconfig,
            settings=Settings().export(),
        )
        print("Starting PostgreSQL and Airflow (about a minute) ...", file=sys.stderr)
        control.start(layout, launch)
        if launch.on_sandbox:
            sandbox.up()


def _resume(args: argparse.Namespace, running: Launch) -> None:
    """Require that the running service has the same options and settings, and restart its sandbox if needed."""
    differences = {
        "--kubeconfig": args.kubeconfig
        and (str(absolute(args.kubeconfig)), args.context) != (running.kubeconfig, running.context),
        "--dags": args.dags and str(absolute(args.dags)) != running.own_dags,
        "--port": args.port and args.port != running.port,
        "--with": args.addons and not running.on_sandbox,
        **{name: value != running.settings.get(name) for name, value in Settings().export().items()},
    }
    if name := next(filter(differences.get, differences), None):
        raise SetupError(f"nightrig is already up, with another {name}. Run `nightrig down` first.")
    if running.on_sandbox:  # The sandbox may have been stopped separately.
        Sandbox().up(map(parse_addon, [*args.addons, *registry.DEFAULT_ADDONS]))
    if unhealthy := control.unhealthy_parts(running):
        print(f"warning: not healthy: {', '.join(unhealthy)}. See the logs in {Layout().logs}.", file=sys.stderr)


def _print_status(layout: Layout) -> None:
    launch = layout.launch()
    print(f"nightrig is up, against {'the sandbox' if launch.on_sandbox else launch.kubeconfig}.")
    print(f"  Address:   {launch.address}")
    print(f"  User:      {USER}")
    print(f"  Password:  {layout.secrets().password}")
    if launch.on_sandbox:
        print("A scenario runs for the latest night as soon as Airflow has read it, and then on its schedule.")
    else:
        print("A new scenario is paused, and leaves your cluster alone until you switch it on under Dags.")
    print("The results are under Nights. Stop it all with: nightrig down")
