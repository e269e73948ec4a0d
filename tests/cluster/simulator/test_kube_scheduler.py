"""LeastAllocated and MostAllocated against the sandbox's kube-scheduler, started with the printed configuration."""

import contextlib
import random
import subprocess
import time
import uuid
from pathlib import Path

import pytest
import yaml

from nightrig.kube.api import kinds, kubeconfig
from nightrig.simulator import Settings, inputs, simulate
from nightrig.simulator.policies import kube_scheduler
from tests.support import clusters, production

POLICIES = ("LeastAllocated", "MostAllocated")
# The small nodes make the defaults for missing requests decide placements.
SHAPES = [("64", "256Gi", 8), ("96", "384Gi", 8), ("31500m", "500Gi", 4), ("48", "100G", 4), ("16", "64Gi", 2)]
SHAPES += [("8", "61Gi", 1), ("32", "128Gi", 0), ("2", "3Gi", 0), ("1500m", "5Gi", 1), ("3", "2Gi", 0)]
PODS = 70


def any_container(draw, name, gpus=0):
    requests = {
        "cpu": draw.choice((None, None, "0", "50m", "300m", "1", "3152m", "7")),
        "memory": draw.choice((None, None, "0", "100M", "1Gi", "5600Mi", "30Gi")),
    }
    resources = {"requests": {key: value for key, value in requests.items() if value}}
    if gpus:
        resources["limits"] = {"nvidia.com/gpu": str(gpus)}
    return {"name": name, "image": "unused", "resources": resources}


def any_pod(draw, number, scheduler):
    spec = {
        "containers": [any_container(draw, "main", draw.choice((0, 0, 0, 0, 1, 1, 2, 4)))],
        "schedulerName": scheduler,
        "nodeSelector": {"test": scheduler},
        "tolerations": [{"operator": "Exists"}],
        "terminationGracePeriodSeconds": 0,
    }
    if draw.random() < 0.3:
        spec["containers"].append({"name": "second", "image": "unused"})
    if draw.random() < 0.2:
        spec["initContainers"] = [any_container(draw, "init") | draw.choice(({}, {"restartPolicy": "Always"}))]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"pod-{number:03}"}, "spec": spec}


def node(scheduler, number, cpu, memory, gpus):
    size = {"cpu": cpu, "memory": memory, "pods": "110", "nvidia.com/gpu": str(gpus)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": f"{scheduler}-{number}", "labels": {"test": scheduler}},
        "spec": {"taints": [{"key": "test", "effect": "NoSchedule"}]},
        "status": {"capacity": size, "allocatable": size},
    }


@contextlib.contextmanager
def second_scheduler(sandbox, policy, name, folder):
    config = yaml.safe_load(kube_scheduler.configuration(Settings(weights={policy: 1000})))
    config["profiles"][0]["schedulerName"] = name
    config["clientConnection"] = {"kubeconfig": str(sandbox.kubeconfig)}
    (folder / "scheduler.yaml").write_text(yaml.safe_dump(config))
    program = Path(sandbox.kubectl_command()[0]).with_name("kube-scheduler")
    command = [program, f"--config={folder / 'scheduler.yaml'}", "--secure-port=0", "--leader-elect=false"]
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.kill()


def real_placements(sandbox, process, namespace, pods):
    """Create each pod once the one before it is decided, and return its node, or "" if it fits none."""
    client, placed = kubeconfig.open_cluster(sandbox.kubeconfig).client, []
    for pod in pods:
        client.json("POST", kinds.POD.path(namespace), body=pod)
        path, stored = kinds.POD.path(namespace, pod["metadata"]["name"]), {}
        deadline = time.monotonic() + 120
        while not stored.get("status", {}).get("conditions"):
            assert process.poll() is None, "kube-scheduler has exited"
            assert time.monotonic() < deadline, f"gave up waiting for {path}"
            time.sleep(0.005)
            stored = client.json("GET", path)
        placed.append(stored["spec"].get("nodeName", ""))
    return placed


@pytest.mark.parametrize("policy", POLICIES)
def test_every_pod_goes_where_the_simulator_would_put_it(sandbox, tmp_path, policy):
    name, draw = f"test-{uuid.uuid4().hex[:8]}", random.Random(21)
    nodes = [node(name, number, *shape) for number, shape in enumerate(SHAPES)]
    pods = [any_pod(draw, number, name) for number in range(PODS)]
    with (
        clusters.new_namespace(sandbox) as namespace,
        production.present(sandbox, *nodes),
        second_scheduler(sandbox, policy, name, tmp_path) as process,
    ):
        try:
            real = real_placements(sandbox, process, namespace, pods)
        finally:
            sandbox.kubectl("delete", "--raw", kinds.POD.path(namespace))

    (tmp_path / "cluster.yaml").write_text(yaml.safe_dump_all(nodes + pods))
    our_nodes, our_pods = inputs.read_cluster(tmp_path / "cluster.yaml")
    pinned, choices = [], []
    for pod, real_node in zip(our_pods, real, strict=True):
        best = best_nodes(our_nodes, pinned, pod, policy, real_node)
        assert real_node in best, pod
        choices.append(best)
        if real_node:
            pinned.append(pod._replace(node_name=real_node))
    assert len(pinned) > PODS / 2
    assert "" in real
    assert sum(best == {real_node} for best, real_node in zip(choices, real, strict=True)) > PODS / 2


def best_nodes(nodes, pinned, pod, policy, wanted):
    """The nodes that the simulator gives the pod under different orders for ties, until `wanted` is among them."""
    found = set()
    for seed in range(200):
        found.add(
            simulate(nodes, [*pinned, pod], Settings(weights={policy: 1}, seed=seed)).pods["node"][-1].as_py() or ""
        )
        if wanted in found and seed >= 2:
            break
    return found
