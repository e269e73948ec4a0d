"""Turn the nodes and pods of a real cluster into a trace, with a sweep file that compares the policies on it."""

import functools
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import AliasPath, Field

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator.inputs import csv_traces, manifests, objects
from nightrig.simulator.inputs.validation import Place, Text, validate
from nightrig.simulator.model import WHOLE_GPU, Labels, Node, Pod
from nightrig.simulator.policies import POLICIES

SWEEP = "sweep.yaml"
_WITH_QUEUE = "# Only the captured pods, pending ones included. 1.3 would copy them up to 130% of the GPUs.\ntune: 0"
_WITHOUT_QUEUE = (
    "# No GPU pod was pending, so pods are copied up to 130% of the GPUs. 0 keeps the captured load.\ntune: 1.3"
)
_MAX_BYTES = 1 << 30
_SPACE = re.compile(r"\s*")
_FIX = "save the output of `kubectl get nodes,pods --all-namespaces -o json`"


class _Header(manifests.Typed):
    name: Text = Field(default="", validation_alias=AliasPath("metadata", "name"))
    namespace: Text = Field(default="", validation_alias=AliasPath("metadata", "namespace"))
    owners: tuple[manifests.Typed, ...] | None = Field(None, validation_alias=AliasPath("metadata", "ownerReferences"))
    phase: Any = Field(default="", validation_alias=AliasPath("status", "phase"))


@dataclass(frozen=True)
class Capture:
    """A cluster's trace, with the numbers of the pods that were left out."""

    nodes: list[Node]
    pods: list[Pod]
    allocated_gpus: float
    pending_gpus: float
    finished: int
    daemons: int

    def files(self, *, anonymous: bool) -> dict[str, bytes]:
        nodes, pods = self.nodes, self.pods
        if anonymous:  # Numbered by size, so that the order reveals nothing about the names.
            nodes = [node._replace(name=f"node-{number:06}") for number, node in enumerate(sorted(nodes, key=_size))]
            pods = [pod._replace(name=f"pod-{number:07}") for number, pod in enumerate(sorted(pods, key=_size))]
        sweep = (
            f"version: 1\nnodes: nodes.csv\ntraces: [pods.csv]\npolicies: [{', '.join(POLICIES)}]\nseeds: 42-51\n"
            f"shuffle: true\n{_WITH_QUEUE if self.pending_gpus else _WITHOUT_QUEUE}\n"
            f"allocated_gpus: {self.allocated_gpus}\n"
        )
        return csv_traces.render(nodes, pods) | {SWEEP: sweep.encode()}


def convert(found: Iterable[tuple[Any, Place]], origin: str) -> Capture:
    """Return the trace of these objects. DaemonSet pods and static pods make their node smaller, and are left out."""
    nodes: dict[str, Node] = {}
    pods: list[tuple[Pod, Place]] = []
    daemons: dict[str, list[Pod]] = defaultdict(list)
    unmodelled, finished, seen = objects.Unmodelled(), 0, set()
    for manifest, place in found:
        header = validate(_Header, manifest, place.at)
        kind = header.kind
        if isinstance(place.document, str):  # There are no line numbers, so name the object.
            full_name = "/".join(filter(None, (header.namespace, header.name)))
            place = Place(f"{place.document}: {kind or 'object'} {full_name!r:.600}")
        if kind not in ("Node", "Pod"):
            unmodelled.add(f"the kind {kind}", place)
            continue
        if (identity := (kind, header.namespace, header.name)) in seen:
            raise place.error(f"the {kind} {header.name!r} is there twice; give each object once")
        seen.add(identity)
        if kind == "Node":
            nodes[header.name] = objects.node(manifest, place, unmodelled)
        elif header.phase in ("Succeeded", "Failed"):
            finished += 1
        elif any(owner.kind in ("DaemonSet", "Node") for owner in header.owners or ()):
            daemon = objects.pod(manifest, place, objects.Unmodelled())  # It stays put, so it needs no warnings.
            daemons[daemon.node_name].append(daemon)
        else:
            pods.append((objects.pod(manifest, place, unmodelled), place))
    if not (nodes and pods):
        missing = "running or pending pods" if nodes else "nodes"
        raise SetupError(f"{origin}: there are no {missing}; a trace needs both nodes and pods, of all namespaces")
    traced = _trace_pods(pods, nodes.values(), unmodelled)
    unmodelled.warn()
    return Capture(
        nodes=[_without_daemons(node, daemons[name]) for name, node in sorted(nodes.items())],
        pods=sorted(traced, key=lambda pod: pod.name),
        allocated_gpus=sum(pod.num_gpu * pod.gpu_milli for pod in traced if pod.node_name) / WHOLE_GPU,
        pending_gpus=sum(pod.num_gpu * pod.gpu_milli for pod in traced if not pod.node_name) / WHOLE_GPU,
        finished=finished,
        daemons=sum(map(len, daemons.values())),
    )


def _trace_pods(pods: list[tuple[Pod, Place]], nodes: Iterable[Node], unmodelled: objects.Unmodelled) -> list[Pod]:
    """Return the pods with GPU models in place of node selectors, since a trace has no labels."""
    gpu_nodes = [(node.model, node.all_labels.items()) for node in nodes if node.gpu]

    @functools.cache
    def to_spec(selector: Labels) -> tuple[str, bool]:
        """Return a `gpu_spec`, and whether it selects exactly the same nodes."""
        selected = [model for model, labels in gpu_nodes if set(selector) <= labels]
        models = set(selected)
        if not models:
            return "absent", True
        if "" in models or models == {model for model, _ in gpu_nodes}:
            return "", len(selected) == len(gpu_nodes)
        return "|".join(sorted(models)), len(selected) == sum(model in models for model, _ in gpu_nodes)

    traced = []
    for pod, place in pods:
        spec, exact = pod.gpu_spec, not pod.node_selector
        if pod.node_selector and pod.num_gpu and not spec:
            spec, exact = to_spec(pod.node_selector)
        if not exact:
            unmodelled.add("nodeSelector, beyond a GPU pod's choice of models,", place.at("spec", "nodeSelector"))
        traced.append(pod._replace(name=pod.key, memory_mib=math.ceil(pod.memory_mib), gpu_spec=spec))
    return traced


def _without_daemons(node: Node, daemons: list[Pod]) -> Node:
    gpus = max(0, node.gpu - math.ceil(sum(pod.num_gpu * pod.gpu_milli for pod in daemons) / WHOLE_GPU))
    return node._replace(
        cpu_milli=max(0, node.cpu_milli - sum(pod.cpu_milli for pod in daemons)),
        memory_mib=max(0, math.floor(node.memory_mib - sum(pod.memory_mib for pod in daemons))),
        gpu=gpus,
        model=node.model if gpus else "",
    )


def _size(item: Node | Pod) -> tuple[object, ...]:
    return item[1 : len(csv_traces.NODE_COLUMNS if isinstance(item, Node) else csv_traces.POD_COLUMNS)]


def read_saved(path: Path) -> Iterator[tuple[Any, Place]]:
    """Yield the objects that `kubectl get -o json` or `-o yaml` wrote to a file, taken out of their lists."""
    text = csv_traces.read_text(path, _MAX_BYTES)
    if text.lstrip().startswith("{"):  # A JSON parser is far faster, and a large cluster has hundreds of megabytes.
        documents = [(value, Place(str(path))) for value in _json_values(text, path)]
    else:
        documents = [(document.value, Place(document)) for document in yamlfile.parse(text, str(path))]
    for document, place in documents:
        if not isinstance(document, dict) or not (kind := manifests.kind_of(document, place)):
            raise place.error(f"this is not a Kubernetes object; {_FIX}")
        yield from manifests.list_items(document, place) if kind in manifests.LISTS else [(document, place)]


def _json_values(text: str, path: Path) -> Iterator[Any]:
    """Yield the values in a text. There are several if one output was appended to another."""
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError) as error:
            line, problem = getattr(error, "lineno", 1), getattr(error, "msg", "too deep, or a huge number")
            raise SetupError(f"{path}:{line}: not valid JSON ({problem}); {_FIX}") from None
        yield value
