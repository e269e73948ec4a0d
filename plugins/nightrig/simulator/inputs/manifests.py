"""The nodes and pods in a file or folder of Kubernetes manifests."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator.inputs import objects
from nightrig.simulator.inputs.fields import Field
from nightrig.simulator.model import MAX_PODS, Node, Pod

SUFFIXES = (".yaml", ".yml")
MAX_BYTES = 64 << 20
HELM_REFUSAL = "Helm charts are not supported; render it with `helm template`, and give the folder of manifests"

LISTS = ("List", "NodeList", "PodList")

_COPIES = {
    "Deployment": "replicas",
    "ReplicaSet": "replicas",
    "ReplicationController": "replicas",
    "StatefulSet": "replicas",
    "Job": "completions",
    "CronJob": "completions",
}
_WITHOUT_PODS = {"Config", "KubeSchedulerConfiguration", "Namespace", "Service", "ConfigMap", "Secret"}
_log = logging.getLogger(__name__)


class Ignored:
    """What the input has and the simulator does not model, so that none of it is dropped in silence."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._counts = Counter[str]()

    def note(self, what: str, field: Field) -> None:
        if what not in self._first:
            self._first[what] = field.place
        self._counts[what] += 1

    def note_spec(self, spec: Field) -> None:
        for what, field in objects.unmodelled(spec):
            self.note(what, field)

    def warn(self) -> None:
        for what, count in sorted(self._counts.items()):
            others = f" (and {count - 1:,} more)" if count > 1 else ""
            _log.warning("%s%s: %s is not modelled, and has no effect on runs", self._first[what], others, what)


class Manifests:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.ignored = Ignored()
        self._pods: list[Pod] = []
        self._daemons: list[tuple[Pod, str]] = []
        self._places: dict[tuple[str, str], str] = {}

    def pods(self, nodes: Sequence[Node]) -> list[Pod]:
        for daemon, place in self._daemons:
            for node in nodes:
                if set(daemon.node_selector) <= node.all_labels.items():
                    self._add_pod(daemon._replace(name=f"{daemon.name}-{node.name}", node_name=node.name), place)
        self._daemons.clear()
        return self._pods

    def add(self, manifest: Field) -> None:
        kind = manifest["kind"].text()
        if not kind:
            raise manifest.error("this is no Kubernetes object; give it a kind, or move the file out of the folder")
        if kind in LISTS:
            for item in listed(manifest):
                self.add(item)
        elif kind == "Node":
            self.nodes.append(objects.node(manifest))
            self._claim("node", self.nodes[-1].name, manifest.place)
            self.ignored.note_spec(manifest["spec"])
        elif kind in ("Pod", "DaemonSet", *_COPIES):
            self._add_workload(kind, manifest)
        elif kind not in _WITHOUT_PODS:
            self.ignored.note(f"the kind {kind}", manifest)

    def _add_workload(self, kind: str, manifest: Field) -> None:
        spec = manifest["spec"]["jobTemplate"]["spec"] if kind == "CronJob" else manifest["spec"]
        template = manifest if kind == "Pod" else spec["template"]
        pod, place = objects.pod(manifest, template), manifest.place
        self.ignored.note_spec(template["spec"])
        if kind == "Pod":
            self._add_pod(pod, place)
        elif kind == "DaemonSet":
            self._daemons.append((pod, place))
        else:
            copies = spec[_COPIES[kind]].count(default=1)
            if len(self._pods) + copies > MAX_PODS:
                raise spec[_COPIES[kind]].error(f"this makes more than {MAX_PODS:,} pods; lower {_COPIES[kind]}")
            for number in range(copies):
                self._add_pod(pod._replace(name=f"{pod.name}-{number}"), place)

    def _add_pod(self, pod: Pod, place: str) -> None:
        if len(self._pods) == MAX_PODS:
            raise SetupError(f"{place}: this makes more than {MAX_PODS:,} pods; keep fewer")
        self._claim("pod", pod.key, place)
        self._pods.append(pod)

    def _claim(self, kind: str, name: str, place: str) -> None:
        if earlier := self._places.get((kind, name)):
            raise SetupError(f"{place}: the {kind} {name!r} is already at {earlier}; rename or remove one")
        self._places[kind, name] = place


def listed(manifest: Field) -> Iterator[Field]:
    """The items of one of `LISTS`. An API server leaves out their kinds."""
    implied = {"kind": manifest["kind"].text().removesuffix("List")}
    return (Field(item.document, implied | item.mapping(), item.keys) for item in manifest["items"].items())


def files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())


def read(path: Path) -> Manifests:
    found = Manifests()
    sources = files(path) if path.is_dir() else [path]
    for source in sources:
        if source.name == "Chart.yaml":
            raise SetupError(f"{source}: {HELM_REFUSAL}")
    for source in sources:
        for document in yamlfile.read(source, max_bytes=MAX_BYTES):
            found.add(Field(document, document.value))
    found.ignored.warn()
    return found
