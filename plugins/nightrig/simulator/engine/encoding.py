"""Nodes and pods, checked and turned into arrays. Many runs can share the result."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from nightrig.errors import SetupError
from nightrig.simulator import model
from nightrig.simulator.engine import records
from nightrig.simulator.engine.records import NO_NODE, Array
from nightrig.simulator.model import MIB, WHOLE_GPU, Labels, Node, Pod

_Item = TypeVar("_Item", Node, Pod)
_ANY_MODEL = -1


class Cluster:
    """Empty nodes, in the order of their names."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = sorted(nodes, key=lambda node: str(node.name))
        if not 0 < len(self.nodes) <= model.MAX_NODES:
            raise SetupError(f"the cluster has {len(self.nodes):,} nodes; give 1 to {model.MAX_NODES:,}")
        _check("node", self.nodes, model.check_node)
        _check_names("node", self.nodes, [node.name for node in self.nodes])
        self.models = sorted({node.model for node in self.nodes})
        if len(self.models) > model.MAX_MODELS:
            raise SetupError(f"the cluster has {len(self.models)} GPU models; merge them into {model.MAX_MODELS}")
        self.states = self._empty_states()
        self.gpus = int(self.states["gpus"].sum())
        self._with_label: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._index_of = {node.name: index for index, node in enumerate(self.nodes)}

    def model_mask(self, gpu_spec: str) -> int:
        """Return a bit for each model that the spec allows."""
        allowed = set(gpu_spec.split("|")) - {""}
        return sum(1 << bit for bit, name in enumerate(self.models) if name in allowed) if allowed else _ANY_MODEL

    def matching(self, selector: Labels, node_name: str) -> set[int]:
        """Return the nodes that have all these labels, and this name if one is given."""
        if not self._with_label:
            for index, node in enumerate(self.nodes):
                for label in node.all_labels.items():
                    self._with_label[label].add(index)
        groups = [self._with_label.get(label, set()) for label in selector]
        if node_name:
            groups.append({self._index_of[node_name]} if node_name in self._index_of else set())
        return set.intersection(*sorted(groups, key=len))

    def _empty_states(self) -> Array:
        states = np.zeros(len(self.nodes), records.NODE)
        states["index"] = np.arange(len(states))
        states["cpu"] = states["cpu_free"] = [node.cpu_milli for node in self.nodes]
        states["memory"] = states["memory_free"] = [round(node.memory_mib * MIB) for node in self.nodes]
        states["pods_free"] = [node.max_pods for node in self.nodes]
        states["model"] = [self.models.index(node.model) for node in self.nodes]
        states["gpus"] = states["idle"] = [node.gpu for node in self.nodes]
        states["devices"] = WHOLE_GPU * (np.arange(model.MAX_GPUS) < states["gpus"][:, None])
        states["gpu_free"] = states["devices"].sum(axis=1)
        states["max_free"] = states["devices"][:, 0]
        return states


class Workload:
    """Pods in the order of their names, and the distinct requests that they make of one cluster."""

    def __init__(self, pods: Iterable[Pod], cluster: Cluster) -> None:
        self.cluster = cluster
        self.pods = sorted(pods, key=lambda pod: (str(pod.name), pod.namespace))
        if len(self.pods) > model.MAX_PODS:
            raise SetupError(f"the workload has {len(self.pods):,} pods; give at most {model.MAX_PODS:,}")
        _check_names("pod", self.pods, [pod.key for pod in self.pods])
        numbers: dict[object, int] = {}
        self.request_of = np.array([numbers.setdefault(pod.needs, len(numbers)) for pod in self.pods], np.int64)
        # One pod for each distinct request.
        self.examples = [self.pods[first] for first in np.unique(self.request_of, return_index=True)[1]]
        _check("pod", self.examples, model.check_pod)
        self._selections = {frozenset(range(len(cluster.nodes))): 0}
        self.requests = np.array([self._request(pod) for pod in self.examples], records.REQUEST)
        self.selected = np.zeros((len(self._selections), len(cluster.nodes)), np.bool_)
        for selection, row in self._selections.items():
            self.selected[row, list(selection)] = True
        self.demand = self.requests["demand"][self.request_of]
        self.unscheduled = np.array([pod.unscheduled for pod in self.pods], np.bool_)
        self.timed = any(pod.created or pod.deleted for pod in self.pods)

    def _request(self, pod: Pod) -> tuple[int, ...]:
        selector, only_node = 0, NO_NODE
        if pod.node_selector or pod.node_name:
            matching = self.cluster.matching(pod.node_selector, pod.node_name)
            if len(matching) == 1:  # A snapshot pins every pod, and must not cost a row for each node.
                only_node = matching.pop()
            else:
                selector = self._selections.setdefault(frozenset(matching), len(self._selections))
        kind = pod.num_gpu if pod.gpu_milli == WHOLE_GPU else records.SHARED if pod.num_gpu else records.CPU_ONLY
        forced = sum(1 << device for device in pod.gpu_index)
        nonzero_cpu, nonzero_memory = pod.nonzero_requests
        return (
            pod.scored_cpu,
            pod.cpu_milli,
            round(pod.memory_mib * MIB),
            pod.num_gpu,
            pod.gpu_milli,
            pod.num_gpu * pod.gpu_milli,
            kind,
            self.cluster.model_mask(pod.gpu_spec if pod.num_gpu else ""),
            (forced + 2**63) % 2**64 - 2**63,
            selector,
            only_node,
            nonzero_cpu,
            round(nonzero_memory * MIB),
        )


def _check(kind: str, items: Sequence[_Item], check: Callable[[_Item], None]) -> None:
    for item in items:
        try:
            check(item)
        except SetupError as error:
            raise SetupError(f"{kind} {item.name!r:.80}: {error}") from None


def _check_names(kind: str, items: Sequence[_Item], sorted_keys: Sequence[str]) -> None:
    _check(kind, items, lambda item: model.check_name(item.name))
    for key, following in itertools.pairwise(sorted_keys):
        if key == following:
            raise SetupError(f"two {kind}s are named {key!r}; rename one")
