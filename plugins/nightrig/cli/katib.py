"""`nightrig katib`: run Katib's scenario on the current cluster, in place of Katib's own e2e script."""

import argparse
import ast
import contextlib
import functools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api import kubeconfig
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import NAMESPACE
from nightrig.kube.manifests import kubectl_yaml
from nightrig.platforms.katib.spec import EXPERIMENT, INJECTION_LABEL, SPEC
from nightrig.runner.batch import Batch
from nightrig.runner.messages import Source
from nightrig.runner.process import ChildProcess

_MAX_ANNOTATIONS_LENGTH = 64 * 1024


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It uses KUBECONFIG, kubectl's current context or in-cluster credentials. Exit code: as for run."
    parser.add_argument("--experiment-path", required=True, metavar="FILE", help="an Experiment, or a folder of them")
    parser.add_argument("--namespace", required=True, metavar="NS", help="an existing namespace to run it in")
    parser.add_argument(
        "--trial-pod-annotations", default="", metavar="DICT", help="JSON or a Python dict, for the Experiment `random`"
    )
    parser.add_argument("--verbose", action="store_true", help="print the final Experiment and Suggestion")
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="for the report (default: out)")


def execute(args: argparse.Namespace) -> int:
    if not (args.experiment_path and args.namespace):
        raise SetupError("--experiment-path and --namespace cannot be empty. Give both.")
    params = {
        "experiments": str(Path(args.experiment_path).expanduser().absolute()),
        "namespace": args.namespace,
        "trial_pod_annotations": _annotations(args.trial_pod_annotations),
    }
    batch = Batch([Source(file=paths.dag_file(SPEC.scenario))], params, args.out)
    code = batch.run(functools.partial(_current_cluster, args.namespace))
    if args.verbose:
        for each in (obj for record in batch.records for obj in record.evidence.objects):
            if each["kind"] in ("Experiment", "Suggestion"):
                print(f"---\n{kubectl_yaml.dump(each, sort_keys=True)}", end="")
    return code


@contextlib.contextmanager
def _current_cluster(namespace: str, children: Sequence[ChildProcess]) -> Iterator[None]:
    path = kubeconfig.default_path()
    cluster = kubeconfig.open_cluster(path, retry_seconds=5)
    kubeconfig.check_connection(cluster)
    _label_namespace(cluster, namespace)
    for child in children:
        child.start({"kube_config_path": str(path)} if path else {"in_cluster": True})
    yield


def _label_namespace(cluster: Cluster, name: str) -> None:
    """Add Katib's label to the namespace if it is absent. A wrong value stays, and K1 reports it."""
    cluster.kinds.named(EXPERIMENT)  # Raises if Katib is not installed.
    try:
        if (namespace := cluster.get(NAMESPACE, "", name)) is None:
            raise SetupError(f"There is no namespace {name}. Create it with: kubectl create namespace {name}")
        if objects.get_in(namespace, "metadata", "labels", INJECTION_LABEL) is None:
            path, patch = NAMESPACE.path(name=name), {"metadata": {"labels": {INJECTION_LABEL: "enabled"}}}
            cluster.client.request("PATCH", path, body=patch, content_type="application/merge-patch+json")
    except ApiError as error:
        raise SetupError(f"Cannot give namespace {name} the label {INJECTION_LABEL}=enabled: {error}") from None


def _annotations(text: str) -> dict[str, str]:
    if not text.strip():
        return {}
    for read in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = read(text.strip()[:_MAX_ANNOTATIONS_LENGTH])
            if isinstance(value, dict) and all(isinstance(part, str) for pair in value.items() for part in pair):
                return value
    raise SetupError(
        "--trial-pod-annotations is not a dict of text values. "
        """Write JSON or a Python literal, such as '{"sidecar.istio.io/inject": "false"}'."""
    )
