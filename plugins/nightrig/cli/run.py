"""`nightrig run`: run scenarios and write their reports, with no Airflow server."""

import argparse
import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from nightrig import platforms
from nightrig.cli import selection
from nightrig.cli.sandbox import add_addon_argument
from nightrig.errors import SetupError
from nightrig.kube.api import kubeconfig
from nightrig.profiles.model import DEFAULT_CONNECTION
from nightrig.reports import known_failures_file
from nightrig.runner.batch import Batch
from nightrig.runner.process import ChildProcess
from nightrig.sandbox import AddonRequest, Sandbox, addons_serving, parse_addon, throwaway
from nightrig.sandbox.addons.registry import find, merge_requests

_CONNECT_SECONDS = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit code: 0 passed, 1 a check failed, 2 bad input or set-up."
    default = f"default: all of the profile, or {', '.join(selection.scenarios())}"
    parser.add_argument("scenarios", nargs="*", metavar="DAG_ID|FILE", help=default)
    selection.add_arguments(parser)
    selection.add_cluster_arguments(parser)
    add_addon_argument(
        parser,
        "an operator to install, on the sandbox or on a throwaway cluster given by --kubeconfig: "
        "NAME, NAME@VERSION for a release, NAME=PATH for a checkout",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--only",
        action="extend",
        type=_check_ids,
        default=[],
        metavar="CHECKS",
        help="run only these checks and what they depend on, as in M11,K3",
    )
    choice.add_argument("--failed", action="store_true", help="run only the checks that did not pass last time")
    parser.add_argument("--no-history", action="store_true", help="keep the run out of the history, and notify nobody")
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="for the reports (default: out)")
    parser.add_argument("--verbose", action="store_true", help="show Airflow's log too")


def execute(args: argparse.Namespace) -> int:
    sources = selection.sources(args.scenarios, args)
    conf, addons = selection.parse_conf(args.conf), merge_requests(map(parse_addon, args.addons))
    selection.validate_cluster_arguments(sources, args)
    selection.require_valid_profiles(sources)
    sources = [selection.with_sandbox_params(selection.with_connection(each, args), args) for each in sources]
    if addons and not any(each.profile.settings.connection == DEFAULT_CONNECTION for each in sources):
        raise SetupError("--with installs nothing through a profile's connection. Add --kubeconfig FILE.")
    options = {"only": args.only, "failed": args.failed, "keeps_history": not args.no_history}
    batch = Batch(sources, conf, args.out, verbose=args.verbose, **options)
    if args.kubeconfig:
        return batch.run(functools.partial(_users_cluster, args.kubeconfig.expanduser(), args.context, addons))
    return batch.run(functools.partial(_sandbox, addons))


def _check_ids(text: str) -> list[str]:
    if not (ids := [each.strip() for each in text.split(",") if each.strip()]):
        raise argparse.ArgumentTypeError("give the id of a check, or several with commas, as in M11,K3")
    return ids


@contextlib.contextmanager
def _users_cluster(
    path: Path, context: str, chosen: Sequence[AddonRequest], children: Sequence[ChildProcess]
) -> Iterator[None]:
    """Start the scenarios on the user's cluster, which gets only the add-ons that are asked for by name."""
    kubeconfig.check_connection(kubeconfig.open_cluster(path, context, _CONNECT_SECONDS))
    if chosen:
        throwaway.install(path, context, chosen)
    for child in children:
        child.start({"kube_config_path": str(path.resolve()), "cluster_context": context})
    yield


def _addons_for(children: Sequence[ChildProcess]) -> Sequence[AddonRequest]:
    return addons_serving(kind for child in children for plan in child.plans for kind in plan.kinds)


def _images_for(children: Sequence[ChildProcess]) -> list[str]:
    scenarios = {plan.dag_id.partition("__")[0] for child in children for plan in child.plans}
    return [image for spec in platforms.specs() if spec.scenario in scenarios for image in spec.sandbox_images]


@contextlib.contextmanager
def _sandbox(chosen: Sequence[AddonRequest], children: Sequence[ChildProcess]) -> Iterator[None]:
    """Start each scenario on the sandbox as soon as its own add-ons are there."""
    sandbox = Sandbox()
    connection = {
        "kube_config_path": str(sandbox.kubeconfig),
        known_failures_file.CONNECTION_EXTRA: str(known_failures_file.of_sandbox(sandbox.kubeconfig)),
    }
    wanted = merge_requests([*chosen, *_addons_for(children)])
    # One that integrates with others has webhooks for every pod and Job, so it must not start during any scenario.
    # Installing another restarts it, and only the caller that did so waits for that. So they share one installation.
    is_shared = any(find(each.name).integrates_with for each in wanted)
    groups = [children] if is_shared else [[each] for each in children]

    def start(group: Sequence[ChildProcess]) -> None:
        problem = "The sandbox could not be prepared."
        try:
            sandbox.install([*chosen, *_addons_for(group)], images=_images_for(group))
            for child in group:
                child.start(connection)
            problem = ""
        except SetupError as error:
            problem = str(error)
        finally:
            if problem:
                for child in group:
                    child.interrupt(problem)

    with sandbox.borrowed(later=[] if sandbox.running else wanted):
        for group in groups:
            threading.Thread(target=start, args=(group,), daemon=True).start()
        yield
