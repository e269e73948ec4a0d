"""`nightrig manifests`: what a run would submit, and the images that it needs."""

import argparse
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from nightrig.cli import selection
from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.manifests import kubectl_yaml
from nightrig.kube.objects import Object
from nightrig.platforms.appwrapper import appwrapper
from nightrig.profiles import tailoring
from nightrig.runner import airflow_home, batch

if TYPE_CHECKING:
    from nightrig.runtime.run import Run

_KATIBS_OWN = "Katib adds a suggestion service and a metrics collector. Their images are in the ConfigMap katib-config."
# With no cluster to ask, the kinds that have no namespace are known by name.
_CLUSTER_WIDE = re.compile(
    r"Namespace|PersistentVolume|CustomResourceDefinition|Cluster.+|.+Class|.+WebhookConfiguration"
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It touches no cluster. Names and labels that depend on the run are those of a made-up one."
    parser.add_argument("scenarios", nargs="*", metavar="DAG_ID|FILE", help="default: all, or all of the profile")
    selection.add_arguments(parser)
    parser.add_argument("--images", action="store_true", help="print only the images: the source, and the name in use")
    parser.add_argument(
        "--appwrapper-api",
        default="workload.codeflare.dev/v1beta2",
        metavar="API_VERSION",
        help="the one that the cluster serves (default: %(default)s)",
    )


def execute(args: argparse.Namespace) -> int:
    conf, sources = selection.parse_conf(args.conf), selection.sources(args.scenarios, args)
    selection.require_valid_profiles(sources)
    documents: list[str] = []
    images: dict[tuple[str, str], None] = {}
    remarks: list[str] = []
    with airflow_home.in_this_process():
        from nightrig.runner.loading import Loader

        loader = Loader()
        runs = [run for source in sources for run in loader.previews(source, conf)]
        if unknown := batch.unknown_param(conf, [run.params for run in runs]):
            raise SetupError(unknown)
        for run in runs:
            run.assumed_apis = {appwrapper.KINDS[0]: args.appwrapper_api}
            for task_id, body in _planned(run, remarks):
                marked = objects.sanitized(run.owner.mark(body))
                images |= dict.fromkeys(zip(tailoring.images_of(body), tailoring.images_of(marked), strict=True))
                documents.append(f"---\n# {run.dag.dag_id}: {task_id}\n{kubectl_yaml.dump(marked)}")
                remarks += [_KATIBS_OWN] if objects.group_kind(body) == "Experiment.kubeflow.org" else []
    if args.images:
        print("".join(f"{source} {used}\n" for source, used in sorted(images)), end="")
        print("".join(f"note: {each}\n" for each in dict.fromkeys(remarks)), end="", file=sys.stderr)
        return 0
    listed = [source if source == used else f"{source} -> {used}" for source, used in sorted(images)]
    closing = [*(["Images to mirror:"] if listed else []), *(f"  {each}" for each in listed), *dict.fromkeys(remarks)]
    print("".join(documents) + "".join(f"# {' '.join(each.splitlines())}\n" for each in closing), end="")
    return 0


def _planned(run: "Run", remarks: list[str]) -> Iterator[tuple[str, Object]]:
    from nightrig.preflight import validation
    from nightrig.runtime import scenario_spec
    from nightrig.runtime.run import Mode

    validation.validate_offline(run)
    tasks = sorted(run.tasks, key=lambda task: task.task_id != scenario_spec.NAMESPACE)
    every = [(task.task_id, each.body) for task in tasks for each in task.plan(run, Mode.PREVIEW).manifests]
    first: dict[tuple[str, str], tuple[str, Object]] = {}  # Tasks may share an object, as searches do their store.
    for number, (task_id, body) in enumerate(every):
        key = f"{objects.group_kind(body)} {objects.namespace(body)}", objects.name(body) or str(number)
        first.setdefault(key, (task_id, body))
    planned = list(first.values())
    namespaces = {objects.name(body) for _, body in planned if body["kind"] == "Namespace"}
    for task_id, body in planned:
        stays = objects.namespace(body) in namespaces or _CLUSTER_WIDE.fullmatch(body["kind"])
        yield task_id, body if stays else {**body, "metadata": {**body["metadata"], "namespace": run.namespace}}
    if not planned:
        remarks.append(f"{run.dag.dag_id} submits nothing that is known before it runs.")
