"""Build the probes' pods, the ConfigMap with their program, and their priority class."""

import copy
import json
import re
from collections.abc import Mapping
from typing import Any

from nightrig import paths
from nightrig.kube import manifests
from nightrig.kube.objects import Object
from nightrig.kube.ownership import digest

CONTAINER = "probe"
# By device: the side of the matrices, and the numbers in an all-reduce.
MATRIX_SIZES = {"cuda": 4096, "cpu": 512}
REDUCE_SIZES = {"cuda": 2**24, "cpu": 2**20}

_RUN_SECONDS = 300
_CPU_LIMITS = {"cpu": "1", "memory": "2Gi"}


class Pods:
    """Builds one run's pods.

    :param own_class: whether they name the run's priority class. Otherwise the profile's or the default one applies.
    :param attempt: tells this try's pods from an earlier try's.
    """

    def __init__(self, params: Mapping[str, Any], suffix: str, *, own_class: bool = True, attempt: str = "") -> None:
        self._params, self._suffix, self._attempt = params, suffix, attempt
        (loaded,) = manifests.load(paths.include() / "manifests/gpu_nodes/pod.yaml")
        self._template = loaded.body
        spec = self._template["spec"]
        spec["containers"][0]["image"] = params["image"]
        spec["volumes"][0]["configMap"]["name"] = _name(suffix)
        if all(each["key"] != params["resource"] for each in spec["tolerations"]):
            spec["tolerations"].append({"key": params["resource"], "operator": "Exists", "effect": "NoSchedule"})
        if own_class:
            spec["priorityClassName"] = _name(suffix)
        if params["runtime_class"]:
            spec["runtimeClassName"] = params["runtime_class"]

    def probe(self, node: str, gpus: int) -> Object:
        """Return the pod that multiplies on its GPUs or, given none, on the CPU."""
        return self._pod(
            "probe", node, {"work": "multiply", "gpus": gpus, "size": MATRIX_SIZES[self._params["device"]]}
        )

    def without_gpus(self, node: str) -> Object:
        """Return the pod that asks for no GPU, and only looks for them."""
        return self._pod("none", node, {"work": "look", "gpus": 0})

    def rank(self, node: str, partner: str, address: str = "") -> Object:
        """Return rank 0 of an all-reduce or, given that one's address, rank 1."""
        device = self._params["device"]
        request = {"work": "reduce", "gpus": int(device == "cuda"), "size": REDUCE_SIZES[device]}
        request |= {"rank": 1, "address": address} if address else {"rank": 0}
        return self._pod(f"rank{request['rank']}", node, request, partner)

    def _pod(self, role: str, node: str, request: Mapping[str, Any], partner: str = "") -> Object:
        pod = copy.deepcopy(self._template)
        short = re.sub(r"[^a-z0-9]+", "-", node)[:30].strip("-")
        unique = f"-{digest(node, partner, self._attempt)}" if self._attempt else ""
        pod["metadata"]["name"] = f"gpu-{role}-{short}-{self._suffix}{unique}"
        # With nodeName the pod would pass the scheduler by, and take no notice of taints or of other pods' claims.
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        pod["spec"]["affinity"] = {"nodeAffinity": required}
        (container,) = pod["spec"]["containers"]
        container["args"] = [json.dumps({**request, "seconds": run_seconds(self._params)})]
        gpus = {self._params["resource"]: str(request["gpus"])}
        container["resources"]["limits"] |= gpus if request["gpus"] else _CPU_LIMITS
        return pod


def run_seconds(params: Mapping[str, Any]) -> float:
    """Return how long a probe's program may take."""
    return float(params.get("timeout") or _RUN_SECONDS)


def gpus_wanted(params: Mapping[str, Any]) -> int:
    return int(params["gpus"]) if params["device"] == "cuda" else 0


def config_map(suffix: str) -> Object:
    """Return the ConfigMap with the probe's program."""
    program = (paths.include() / "workloads/gpu/probe.py").read_text()
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": _name(suffix)},
        "immutable": True,
        "data": {"probe.py": program},
    }


def priority_class(suffix: str) -> Object:
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": _name(suffix)},
        "value": 0,
        "preemptionPolicy": "Never",
        "description": "For the probes of one run of nightrig's gpu_nodes, which removes it again.",
    }


def examples(params: Mapping[str, Any], suffix: str) -> list[Object]:
    """Return the priority class, and a pod of each sort for a made-up node."""
    pods, gpus = Pods(params, suffix), gpus_wanted(params)
    isolated = [pods.without_gpus("node")] if gpus else []
    return [priority_class(suffix), pods.probe("node", gpus), *isolated, pods.rank("node", "partner")]


def _name(suffix: str) -> str:
    return f"nightrig-gpu-{suffix}"
