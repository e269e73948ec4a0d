"""Nodes for `gpu_nodes` on the one-node sandbox, and what its probes would report on real GPUs."""

import contextlib
import datetime
import json
import threading
from concurrent.futures import ThreadPoolExecutor

from nightrig.kube import objects
from nightrig.kube.api import kubeconfig
from nightrig.kube.api.client import map_concurrently
from nightrig.kube.api.errors import ignore_status
from nightrig.kube.api.kinds import POD, Target
from nightrig.platforms.gpu import checks, manifests
from nightrig.sandbox.layout import NODE_NAME

RESOURCE = "nvidia.com/gpu"
MADE_UP = "nightrig.test/made-up"
_MERGE = "application/merge-patch+json"
_TAINT = {"key": RESOURCE, "value": "present", "effect": "NoSchedule"}  # It keeps other tests' pods away.


def node(name, *, gpus=8, ready=True, allocatable=None, taints=(), **spec):
    """With `ready=None`, no kubelet has ever reported."""
    room = {"cpu": "64", "memory": "512Gi", "pods": "110", RESOURCE: str(gpus)}
    status = {"capacity": room, "allocatable": room | ({} if allocatable is None else {RESOURCE: str(allocatable)})}
    if ready is not None:
        status["conditions"] = [_ready(ready)]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {MADE_UP: "true"}},
        "spec": {"taints": [_TAINT, *taints], **spec},
        "status": status,
    }


def report(work="multiply", gpus=1, *, gflops=600_000, driver="570.86", **changes):
    """What the probe reports on a healthy node."""
    found = {"files": [f"/dev/nvidia{each}" for each in range(gpus)], "visible_devices": "all", "is_complete": True}
    if not gpus:
        return {**found, "driver_error": "libcuda.so.1 cannot be loaded", **changes}
    found |= {"driver": driver, "cuda": "12.8", "torch": "2.7.1+cu128", "runtime": "12.8"}
    found |= dict.fromkeys(["cuda_gpus", "nvml_gpus", "torch_gpus"], gpus)
    if work == "reduce":
        total = checks.reduction_total(manifests.REDUCE_SIZES["cuda"])
        return {**found, "reduction": {"total": str(total), "wrong": 0, "bytes_per_second": 2.5e9}, **changes}
    checksum = checks.product_checksum(manifests.MATRIX_SIZES["cuda"])
    product = {"model": "NVIDIA H100 80GB HBM3", "checksum": str(checksum), "differing": 0, "gflops": gflops}
    return {**found, "products": [product] * gpus, **changes}


def ended(found):
    """The status of a pod whose probe has reported this."""
    state = {"terminated": {"exitCode": int("error" in found), "reason": "Completed", "message": json.dumps(found)}}
    return _status("Failed" if "error" in found else "Succeeded", state)


@contextlib.contextmanager
def registered(sandbox, *nodes):
    """Node objects with no kubelet. Those that claim to be Ready are believed for about a minute."""
    client = kubeconfig.open_cluster(sandbox.kubeconfig).client
    try:
        map_concurrently(lambda each: client.json("POST", "/api/v1/nodes", body=each), nodes)
        for each in (each for each in nodes if objects.is_true(each, "Ready")):  # Admission has tainted it.
            patch = {"spec": {"taints": each["spec"]["taints"]}}
            client.json("PATCH", f"/api/v1/nodes/{objects.name(each)}", body=patch, content_type=_MERGE)
        yield
    finally:
        map_concurrently(lambda each: client.request("DELETE", f"/api/v1/nodes/{objects.name(each)}"), nodes)


@contextlib.contextmanager
def claiming_a_gpu(sandbox):
    """The sandbox's own node offers a GPU that it does not have, as a node with a broken driver does."""

    def offer(count):
        status = {"status": {"capacity": {RESOURCE: count}, "allocatable": {RESOURCE: count}}}
        sandbox.kubectl("patch", "node", NODE_NAME, "--subresource=status", "--type=merge", "-p", json.dumps(status))

    offer("1")
    try:
        yield
    finally:
        offer(None)


@contextlib.contextmanager
def simulated_kubelets(sandbox, names, answer):
    """Keep these nodes Ready, and end each probe there with `answer(node, request)`. The scheduler is the real one.

    It yields a list that gets, at every look, the pods of the runs.
    """
    cluster, over, seen = kubeconfig.open_cluster(sandbox.kubeconfig), threading.Event(), []

    def loop():
        while not over.wait(0.5):
            for name in names[len(seen) % 20 :: 20]:
                _set_status(cluster, f"/api/v1/nodes/{name}", {"conditions": [_ready(True)]})
            seen.append(pods := list(cluster.iter_objects(Target(POD, labels="nightrig.io/run"))))
            for pod in pods:
                if pod["spec"].get("nodeName") in names and pod["status"]["phase"] in ("Pending", "Running"):
                    _serve(cluster, pod, pods, answer)

    with ThreadPoolExecutor(1) as pool:
        served = pool.submit(loop)
        try:
            yield seen
        finally:
            over.set()
    served.result()


def _serve(cluster, pod, pods, answer):
    request = _request(pod)
    if request.get("rank") == 0:  # It runs until its rank 1 has ended.
        address = f"fd00::1{objects.uid(pod)[:3]}:1{objects.uid(pod)[4:7]}"  # Nothing is ever sent to it.
        if pod["status"]["phase"] == "Pending":
            _set_status(cluster, cluster.path_of(pod), {**_status("Running", {"running": {}}), "podIP": address})
        return
    found = answer(pod["spec"]["nodeName"], request)
    for first in (each for each in pods if each["status"].get("podIP", "") == request.get("address")):
        own = answer(first["spec"]["nodeName"], _request(first))
        found = own if "error" in own else found
        _set_status(cluster, cluster.path_of(first), ended(found))
    _set_status(cluster, cluster.path_of(pod), ended(found))


def _set_status(cluster, path, status):
    with ignore_status(404):
        cluster.client.json("PATCH", f"{path}/status", body={"status": status}, content_type=_MERGE)


def _request(pod):
    return json.loads(pod["spec"]["containers"][0]["args"][0])


def _status(phase, state):
    container = {"name": "probe", "image": "pytorch", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    return {"phase": phase, "containerStatuses": [container]}


def _ready(is_ready):
    now = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%SZ}"
    reason = "KubeletReady" if is_ready else "KubeletNotReady"
    return {"type": "Ready", "status": str(is_ready), "reason": reason, "lastHeartbeatTime": now}
