"""Turn the nodes and pods of a real cluster into a trace, with a sweep file that compares the policies on it."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from nightrig.errors import SetupError
from nightrig.simulator.inputs import csv_traces, objects
from nightrig.simulator.inputs.fields import Field
from nightrig.simulator.inputs.manifests import Ignored
from nightrig.simulator.model import WHOLE_GPU, Labels, Node, Pod
from nightrig.simulator.policies import POLICIES

SWEEP = "sweep.yaml"
_WITH_QUEUE = "# Only the captured pods, pending ones included. 1.3 would copy them up to 130% of the GPUs.\ntune: 0"
_WITHOUT_QUEUE = (
    "# No GPU pod was pending, so pods are copied up to 130% of the GPUs. 0 keeps the captured load.\ntune: 1.3"
)


@dataclass(frozen=True)
class Capture:
    nodes: list[Node]
    pods: list[Pod]  # Those with a `node_name` were placed.
    finished: int
    daemons: int

    @property
    def allocated_gpus(self) -> float:
        return sum(pod.num_gpu * pod.gpu_milli for pod in self.pods if pod.node_name) / WHOLE_GPU

    @property
    def pending_gpus(self) -> float:
        return sum(pod.num_gpu * pod.gpu_milli for pod in self.pods if not pod.node_name) / WHOLE_GPU

    def files(self, *, anonymous: bool) -> dict[str, bytes]:
        nodes, pods = self.nodes, self.pods
        if anonymous:  # Numbered by size, so that not even the order of the names is given away.
            nodes = [node._replace(name=f"node-{number:06}") for number, node in enumerate(sorted(nodes, key=_size))]
            pods = [pod._replace(name=f"pod-{number:07}") for number, pod in enumerate(sorted(pods, key=_size))]
        sweep = (
            f"version: 1\nnodes: nodes.csv\ntraces: [pods.csv]\npolicies: [{', '.join(POLICIES)}]\nseeds: 42-51\n"
            f"shuffle: true\n{_WITH_QUEUE if self.pending_gpus else _WITHOUT_QUEUE}\n"
            f"allocated_gpus: {self.allocated_gpus}\n"
        )
        return csv_traces.render(nodes, pods) | {SWEEP: sweep.encode()}


def convert(found: Iterable[Field], origin: str) -> Capture:
    """Pods that belong to their node, such as a DaemonSet's, make it smaller instead of joining the trace."""
    nodes: dict[str, Node] = {}
    pods: list[tuple[Pod, Field]] = []
    daemons: dict[str, list[Pod]] = defaultdict(list)
    ignored, finished, seen = Ignored(), 0, set()
    for manifest in found:
        kind = manifest["kind"].text()
        if kind not in ("Node", "Pod"):
            ignored.note(f"the kind {kind}", manifest)
            continue
        identity = (kind, manifest["metadata"]["namespace"].text(), objects.name_of(manifest))
        if identity in seen:
            raise manifest.error(f"the {kind} {identity[2]!r} is there twice; give each object once")
        seen.add(identity)
        if kind == "Node":
            nodes[identity[2]] = objects.node(manifest)
            ignored.note_spec(manifest["spec"])
        elif manifest["status"]["phase"].text() in ("Succeeded", "Failed"):
            finished += 1
        elif _belongs_to_its_node(manifest):
            daemon = objects.pod(manifest, manifest)
            daemons[daemon.node_name].append(daemon)
        else:
            pods.append((objects.pod(manifest, manifest), manifest["spec"]["nodeSelector"]))
            ignored.note_spec(manifest["spec"])
    for missing, kind in ((not nodes, "nodes"), (not pods, "running or pending pods")):
        if missing:
            raise SetupError(f"{origin}: there are no {kind}; a trace needs both nodes and pods, of all namespaces")
    selectors = _Selectors(nodes.values())
    traced = [_in_trace(pod, selector, selectors, ignored) for pod, selector in pods]
    ignored.warn()
    return Capture(
        nodes=[_room_left(node, daemons[name]) for name, node in sorted(nodes.items())],
        pods=sorted(traced, key=lambda pod: pod.name),
        finished=finished,
        daemons=sum(map(len, daemons.values())),
    )


def _belongs_to_its_node(manifest: Field) -> bool:
    owners = manifest["metadata"]["ownerReferences"].items()
    return any(owner["kind"].text() in ("DaemonSet", "Node") for owner in owners)


class _Selectors:
    """A trace can tie a pod to GPU models, but not to labels. So a selector becomes the models that it selects."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes = [(node.model, node.all_labels.items()) for node in nodes if node.gpu]
        self.models = functools.cache(self._models)

    def _models(self, selector: Labels) -> tuple[str, bool]:
        """A `gpu_spec`, and whether it means just the same nodes."""
        selected = [model for model, labels in self._nodes if set(selector) <= labels]
        models = set(selected)
        if not models:
            return "absent", True
        if "" in models or models == {model for model, _ in self._nodes}:
            return "", len(selected) == len(self._nodes)
        return "|".join(sorted(models)), len(selected) == sum(model in models for model, _ in self._nodes)


def _in_trace(pod: Pod, selector: Field, selectors: _Selectors, ignored: Ignored) -> Pod:
    spec, exact = pod.gpu_spec, not pod.node_selector
    if pod.node_selector and pod.num_gpu and not spec:
        spec, exact = selectors.models(pod.node_selector)
    if not exact:
        ignored.note("nodeSelector, beyond a GPU pod's choice of models,", selector)
    return pod._replace(name=pod.key, memory_mib=math.ceil(pod.memory_mib), gpu_spec=spec)


def _room_left(node: Node, daemons: list[Pod]) -> Node:
    gpus = max(0, node.gpu - math.ceil(sum(pod.num_gpu * pod.gpu_milli for pod in daemons) / WHOLE_GPU))
    return node._replace(
        cpu_milli=max(0, node.cpu_milli - sum(pod.cpu_milli for pod in daemons)),
        memory_mib=max(0, math.floor(node.memory_mib - sum(pod.memory_mib for pod in daemons))),
        gpu=gpus,
        model=node.model if gpus else "",
    )


def _size(item: Node | Pod) -> tuple[object, ...]:
    return item[1 : len(csv_traces.NODE_COLUMNS if isinstance(item, Node) else csv_traces.POD_COLUMNS)]
