"""`nightrig katib`: run Katib's scenario on the current cluster, in place of Katib's own e2e script."""

import argparse
import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from nightrig import paths
from nightrig.kube.api import kubeconfig
from nightrig.platforms.katib import command
from nightrig.platforms.katib.spec import SPEC
from nightrig.reports import job_summary
from nightrig.runner.batch import Batch
from nightrig.runner.messages import Source
from nightrig.runner.process import ChildProcess


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It uses KUBECONFIG, kubectl's current context or in-cluster credentials. Exit code: as for run."
    command.add_arguments(parser)
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="for the report (default: out)")


def execute(args: argparse.Namespace) -> int:
    batch = Batch([Source(file=paths.dags() / f"{SPEC.scenario}.py")], command.params_from(args), args.out)
    code = batch.run(functools.partial(_current_cluster, args.namespace))
    job_summary.append(batch.records)
    if args.verbose:
        print(command.verbose_output(each for record in batch.records for each in record.evidence.objects), end="")
    return code


@contextlib.contextmanager
def _current_cluster(namespace: str, children: Sequence[ChildProcess]) -> Iterator[None]:
    path = kubeconfig.default_path()
    cluster = kubeconfig.open_cluster(path, retry_seconds=5)
    kubeconfig.check_connection(cluster)
    command.prepare_namespace(cluster, namespace)
    for child in children:
        child.start({"kube_config_path": str(path)} if path else {"in_cluster": True})
    yield
