"""`nightrig manifests`: what a run would submit, and the images that it needs."""

import argparse
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nightrig import platforms
from nightrig.cli import selection
from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api.kinds import CLUSTER_SCOPED
from nightrig.kube.manifests import kubectl_yaml
from nightrig.kube.objects import Object
from nightrig.profiles import tailoring
from nightrig.runner import airflow_home, batch

if TYPE_CHECKING:
    from nightrig.runtime.run import Run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It touches no cluster. Names and labels that depend on the run are those of a made-up one."
    parser.add_argument("scenarios", nargs="*", metavar="DAG_ID|FILE", help="default: as for run")
    selection.add_arguments(parser)
    parser.add_argument("--images", action="store_true", help="print only the images: the source, and the name in use")
    for spec in platforms.specs():
        if spec.assumed_api:
            kind, default = spec.assumed_api
            help_text = "the one that the cluster serves (default: %(default)s)"
            parser.add_argument(
                f"--{spec.addon}-api", dest=kind, default=default, metavar="API_VERSION", help=help_text
            )


def execute(args: argparse.Namespace) -> int:
    conf, sources = selection.parse_conf(args.conf), selection.sources(args.scenarios, args)
    selection.require_valid_profiles(sources)
    documents: list[str] = []
    images: dict[tuple[str, str], None] = {}
    notes: list[str] = []
    apis = {spec.assumed_api[0]: getattr(args, spec.assumed_api[0]) for spec in platforms.specs() if spec.assumed_api}
    image_notes = {kind: note for spec in platforms.specs() for kind, note in spec.image_notes.items()}
    with airflow_home.in_this_process():
        from nightrig.runner.loading import Loader

        loader = Loader()
        runs = [run for source in sources for run in loader.previews(source, conf)]
        if unknown := batch.unknown_param(conf, [run.params for run in runs]):
            raise SetupError(unknown)
        for run in runs:
            run.assumed_apis = apis
            if not (planned := _planned(run)):
                notes.append(f"{run.dag.dag_id} submits nothing that is known before it runs.")
            for task_id, body in planned:
                marked = objects.sanitized(run.owner.mark(body))
                images |= dict.fromkeys(zip(tailoring.images_of(body), tailoring.images_of(marked), strict=True))
                documents.append(f"---\n# {run.dag.dag_id}: {task_id}\n{kubectl_yaml.dump(marked)}")
                if note := image_notes.get(objects.group_kind(body)):
                    notes.append(note)
    if args.images:
        print("".join(f"{source} {used}\n" for source, used in sorted(images)), end="")
        print("".join(f"note: {each}\n" for each in dict.fromkeys(notes)), end="", file=sys.stderr)
        return 0
    listed = [source if source == used else f"{source} -> {used}" for source, used in sorted(images)]
    closing = [*(["Images to mirror:"] if listed else []), *(f"  {each}" for each in listed), *dict.fromkeys(notes)]
    print("".join(documents) + "".join(f"# {' '.join(each.splitlines())}\n" for each in closing), end="")
    return 0


def _planned(run: "Run") -> list[tuple[str, Object]]:
    """Return the task id and the body, with its namespace filled in, of each object that the run would submit."""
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
    bodies = [body for _, body in first.values()]
    namespaces = {objects.name(body) for body in bodies if body["kind"] == "Namespace"}
    cluster_scoped = _cluster_scoped_kinds(bodies)

    def placed(body: Object) -> Object:
        stays = objects.namespace(body) in namespaces or objects.group_kind(body) in cluster_scoped
        return body if stays else {**body, "metadata": {**body["metadata"], "namespace": run.namespace}}

    return [(task_id, placed(body)) for task_id, body in first.values()]


def _cluster_scoped_kinds(bodies: Sequence[Object]) -> set[str]:
    """Return the kinds with no namespace: Kubernetes' own, the platforms', and those that these objects define."""
    kinds = {*CLUSTER_SCOPED, *(kind for spec in platforms.specs() for kind in spec.cluster_scoped_kinds)}
    for body in bodies:
        if body["kind"] == "CustomResourceDefinition" and objects.get_in(body, "spec", "scope") == "Cluster":
            kinds.add(f"{objects.get_in(body, 'spec', 'names', 'kind')}.{body['spec'].get('group')}")
    return kinds
