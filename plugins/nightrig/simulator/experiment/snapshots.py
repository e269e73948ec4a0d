"""Snapshots of a phase: YAML that is valid input for another run, and CSV tables."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import yaml

from nightrig.simulator import files
from nightrig.simulator.experiment.output import SNAPSHOT_PHASES, ranked_name
from nightrig.simulator.inputs import objects
from nightrig.simulator.model import HOSTNAME_LABEL, MIB, WHOLE_GPU, Node, Pod
from nightrig.simulator.result import Phase, Result

_GPU_MEMORY_MIB = {
    "P4": 7611,
    "2080": 11019,
    "1080": 11178,
    "M40": 11448,
    "T4": 15109,
    "V100M16": 16160,
    "P100": 16280,
    "A10": 22731,
    "3090": 24268,
    "V100M32": 32510,
    "A100": 81251,
    "G1": 1000,
    "G2": 20000,
    "G3": 30000,
}
_POD_COLUMNS = (
    *("pod", "namespace", "ip", "cpu_milli", "memory_mib", "num_gpu", "gpu_index", "gpu_mem_ratio", "gpu_milli"),
    *("model", "gpu_mem_mib_each", "gpu_mem_mib", "gpu_type_req", "creation_time", "node"),
)
_NODE_COLUMNS = (
    *("name", "ip", "model", "cpu", "gpu", "memory_mib", "gpu_mem_mib_each", "num_pod"),
    *("cpu_milli_left", "memory_mib_left"),
)


def write(result: Result, yaml_folder: str | None, csv_folder: str | None) -> None:
    for tag, phase in result.phases.items():
        for folder, render in ((yaml_folder, _yaml_files), (csv_folder, _csv_files)):
            if folder and tag in SNAPSHOT_PHASES:
                files.write(f"{folder}/{tag}", render(phase))


def _yaml_files(phase: Phase) -> dict[str, bytes]:
    now = str(time.time_ns())
    pods = []
    for pod, node, devices in phase.placed:
        selector = ((HOSTNAME_LABEL, node.all_labels[HOSTNAME_LABEL]),)
        pinned = pod._replace(gpu_index=tuple(devices), node_name="", node_selector=selector, deleted=None)
        pods.append(_pod_manifest(pinned, {"alibabacloud.com/assume-time": now} if devices else {}))
    pods += [_pod_manifest(pod, {objects.UNSCHEDULED: "true"}) for pod in phase.failed]
    return {"pod-snapshot.yaml": _dump(pods), "node-list.yaml": _dump(map(_node_manifest, sorted(phase.nodes)))}


def _csv_files(phase: Phase) -> dict[str, bytes]:
    placed = phase.placed
    pods_on = Counter(node.name for _, node, _ in placed)
    devices = max(8, *(node.gpu for node in phase.nodes))
    suffixes = [*(f"_{device}" for device in range(devices)), ""]
    header = [*_NODE_COLUMNS, *(f"gpu_{what}_left{suffix}" for suffix in suffixes for what in ("milli", "mem_mib"))]
    nodes = (
        _node_row(rank, node, state, pods_on[node.name], devices)
        for rank, (node, state) in enumerate(zip(phase.nodes, phase.states, strict=True))
    )
    return {
        "node-snapshot.csv": files.as_csv(header, nodes),
        "pod-snapshot.csv": files.as_csv(_POD_COLUMNS, (_pod_row(*placement) for placement in placed)),
    }


def _node_row(rank: int, node: Node, state: Any, pods: int, devices: int) -> list[object]:
    each = _GPU_MEMORY_MIB.get(node.model, 0)
    left = [(milli, milli * each // WHOLE_GPU) for milli in state["devices"][:devices].tolist()]
    return [
        *(ranked_name(rank, node), node.all_labels.get("node-ip"), node.model or "CPU"),
        *(f"{node.cpu_milli / 1000:g}", node.gpu, int(node.memory_mib), each, pods),
        *(int(state["cpu_free"]), int(state["memory_free"]) // MIB),
        *(amount for pair in left for amount in pair),
        *map(sum, zip(*left, strict=True)),
    ]


def _pod_row(pod: Pod, node: Node, devices: Sequence[int]) -> list[object]:
    each = _GPU_MEMORY_MIB.get(node.model, 0)
    return [
        *(pod.name, pod.namespace, node.all_labels.get("node-ip"), pod.cpu_milli, int(pod.memory_mib), pod.num_gpu),
        *("-".join(map(str, devices)), pod.gpu_milli // 10, pod.gpu_milli, node.model or "CPU"),
        *(each, pod.gpu_milli * each // WHOLE_GPU, pod.gpu_spec or "<none>"),
        *(pod.created and pod.created.isoformat(), node.name),
    ]


def _pod_manifest(pod: Pod, extra_annotations: dict[str, str]) -> dict[str, Any]:
    annotations = {
        objects.GPU_COUNT: pod.num_gpu,
        objects.GPU_MILLI: pod.gpu_milli,
        objects.GPU_MODEL: pod.gpu_spec,
        objects.GPU_INDEX: "-".join(map(str, pod.gpu_index)),
        objects.CREATED: pod.created and pod.created.isoformat(),
        objects.DELETED: pod.deleted and pod.deleted.isoformat(),
    }
    requests = {"cpu": f"{pod.cpu_milli}m", "memory": _memory(pod.memory_mib)}
    containers: list[dict[str, Any]] = [{"name": "main", "resources": {"requests": requests, "limits": dict(requests)}}]
    containers += [{"name": f"without-cpu-{number}"} for number in range(pod.containers_without_cpu)]
    metadata = {
        "name": pod.name,
        "namespace": pod.namespace,
        "labels": dict(pod.labels),
        "annotations": {key: str(value) for key, value in annotations.items() if value} | extra_annotations,
    }
    spec = {"containers": containers, "nodeSelector": dict(pod.node_selector), "nodeName": pod.node_name}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": _without_empty(metadata), "spec": _without_empty(spec)}


def _node_manifest(node: Node) -> dict[str, Any]:
    size = {"cpu": f"{node.cpu_milli}m", "memory": _memory(node.memory_mib), "pods": str(node.max_pods)}
    if node.gpu:
        size |= {objects.GPU_COUNT: str(node.gpu), objects.GPU_MILLI: str(node.gpu * WHOLE_GPU)}
    metadata = {"name": node.name, "labels": node.all_labels | _without_empty({objects.GPU_MODEL: node.model})}
    status = {"allocatable": size, "capacity": dict(size)}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}


def _memory(mib: float) -> str:
    return f"{int(mib)}Mi" if mib == int(mib) else str(round(mib * MIB))


def _without_empty(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value}


def _dump(documents: Iterable[dict[str, Any]]) -> bytes:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return bytes(yaml.dump_all(documents, Dumper=dumper, explicit_start=True, encoding="utf-8"))
