"""The nodes and pods in a file or folder of Kubernetes manifests."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator.inputs import objects
from nightrig.simulator.inputs.objects import Template
from nightrig.simulator.inputs.validation import Count, Model, Place, Text, validate
from nightrig.simulator.model import MAX_PODS, Node, Pod

SUFFIXES = (".yaml", ".yml")
MAX_BYTES = 64 << 20
NO_HELM = "Helm charts are not supported; render the chart with `helm template`, and give the folder of manifests"
LISTS = ("List", "NodeList", "PodList")

_WORKLOADS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "CronJob")
_WITHOUT_PODS = {"Config", "KubeSchedulerConfiguration", "Namespace", "Service", "ConfigMap", "Secret"}


class Typed(Model):
    kind: Text = ""


class _List(Typed):
    items: tuple[dict[Any, Any] | None, ...] = ()


class Manifests:
    """Collects the nodes and pods of manifests."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.unmodelled = objects.Unmodelled()
        self._pods: list[Pod] = []
        self._daemons: list[tuple[Pod, str]] = []
        self._places: dict[tuple[str, str], str] = {}

    def pods(self, nodes: Sequence[Node]) -> list[Pod]:
        """Return all pods, with those that the DaemonSets put on these nodes."""
        for daemon, place in self._daemons:
            for node in nodes:
                if set(daemon.node_selector) <= node.all_labels.items():
                    self._add_pod(daemon._replace(name=f"{daemon.name}-{node.name}", node_name=node.name), place)
        self._daemons.clear()
        return self._pods

    def add(self, manifest: Any, place: Place) -> None:
        kind = kind_of(manifest, place)
        if not kind:
            raise place.error("this is not a Kubernetes object; give it a kind, or move the file out of the folder")
        if kind in LISTS:
            for item, item_place in list_items(manifest, place):
                self.add(item, item_place)
        elif kind == "Node":
            self.nodes.append(objects.node(manifest, place, self.unmodelled))
            self._check_unique("node", self.nodes[-1].name, str(place))
        elif kind == "Pod":
            self._add_pod(objects.pod(manifest, place, self.unmodelled), str(place))
        elif kind in _WORKLOADS:
            self._add_workload(kind, manifest, place)
        elif kind not in _WITHOUT_PODS:
            self.unmodelled.add(f"the kind {kind}", place)

    def _add_workload(self, kind: str, manifest: Any, place: Place) -> None:
        workload = validate(Model, manifest, place.at)
        spec, spec_place, line = workload.part("spec", Model, place), place.at("spec"), str(place)
        if kind == "CronJob":
            spec = spec.part("jobTemplate", Model, spec_place).part("spec", Model, spec_place.at("jobTemplate"))
            spec_place = spec_place.at("jobTemplate", "spec")
        template = spec.part("template", Template, spec_place)
        pod = objects.from_template(template, spec_place.at("template"), workload.part("metadata", Model, place), place)
        self.unmodelled.add_spec(template, spec_place.at("template"))
        if kind == "DaemonSet":
            self._daemons.append((pod, line))
            return
        key = "completions" if kind in ("Job", "CronJob") else "replicas"
        copies = spec.part(key, Count, spec_place) if key in spec.extra else 1
        if len(self._pods) + copies > MAX_PODS:
            raise spec_place.at(key).error(f"this makes more than {MAX_PODS:,} pods; lower {key}")
        for number in range(copies):
            self._add_pod(pod._replace(name=f"{pod.name}-{number}"), line)

    def _add_pod(self, pod: Pod, place: str) -> None:
        if len(self._pods) == MAX_PODS:
            raise SetupError(f"{place}: this makes more than {MAX_PODS:,} pods; keep fewer")
        self._check_unique("pod", pod.key, place)
        self._pods.append(pod)

    def _check_unique(self, kind: str, name: str, place: str) -> None:
        if earlier := self._places.get((kind, name)):
            raise SetupError(f"{place}: the {kind} {name!r} is already at {earlier}; rename or remove one")
        self._places[kind, name] = place


def kind_of(manifest: Any, place: Place) -> str:
    return validate(Typed, manifest, place.at).kind


def list_items(manifest: Any, place: Place) -> Iterator[tuple[Any, Place]]:
    """Yield the items of a list, each with its kind and version, which an API server leaves out."""
    listed = validate(_List, manifest, place.at)
    kind = listed.kind.removesuffix("List")
    implied = {"kind": kind, "apiVersion": listed.extra.get("apiVersion") if kind else None}
    for index, item in enumerate(listed.items):
        yield implied | (item or {}), place.at("items", index)


def files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())


def read(path: Path) -> Manifests:
    """Read a file or a folder, and warn about what is not modelled."""
    found = Manifests()
    sources = files(path) if path.is_dir() else [path]
    for source in sources:
        if source.name == "Chart.yaml":
            raise SetupError(f"{source}: {NO_HELM}")
    for source in sources:
        for document in yamlfile.read(source, max_bytes=MAX_BYTES):
            found.add(document.value, Place(document))
    found.unmodelled.warn()
    return found
