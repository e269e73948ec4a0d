"""One Kubernetes node or pod template, as the simulator knows it."""

from collections.abc import Callable, Iterator

from nightrig.simulator import model
from nightrig.simulator.inputs.csv_traces import gpu_fields
from nightrig.simulator.inputs.fields import Field
from nightrig.simulator.model import MIB, WHOLE_GPU, Node, Pod

GPU_COUNT = "alibabacloud.com/gpu-count"
GPU_MILLI = "alibabacloud.com/gpu-milli"
GPU_MODEL = "alibabacloud.com/gpu-card-model"
GPU_INDEX = "alibabacloud.com/gpu-index"
CREATED = "alibabacloud.com/creation-time"
DELETED = "alibabacloud.com/deletion-time"
UNSCHEDULED = "simon/pod-unscheduled"

_NVIDIA_GPU = "nvidia.com/gpu"
MODEL_LABELS = (GPU_MODEL, "nvidia.com/gpu.product", "cloud.google.com/gke-accelerator")
_UNMODELLED_SPEC = (
    "affinity",
    "priorityClassName",
    "resourceClaims",
    "schedulingGates",
    "taints",
    "tolerations",
    "topologySpreadConstraints",
    "unschedulable",
)


def node(manifest: Field) -> Node:
    status, labels = manifest["status"], manifest["metadata"]["labels"]
    room = status["allocatable"] if status["allocatable"].given else status["capacity"]
    if not (room["cpu"].given and room["memory"].given):
        raise room.error("the node's size is missing; give cpu and memory under status.allocatable")
    found = Node(
        name=name_of(manifest),
        cpu_milli=room["cpu"].quantity(1000),
        memory_mib=room["memory"].quantity() / MIB,
        gpu=_devices(room[GPU_COUNT] if room[GPU_COUNT].given else room[_NVIDIA_GPU]),
        model=next(filter(None, (labels[key].text() for key in MODEL_LABELS)), ""),
        max_pods=room["pods"].quantity() if room["pods"].given else Node._field_defaults["max_pods"],
        labels=labels.labels(),
    )
    room.check(model.check_node, found)
    return found


def pod(owner: Field, template: Field) -> Pod:
    """The pod that a template describes, under its owner's name. A Pod is its own owner and template."""

    def annotation(key: str) -> Field:
        own = template["metadata"]["annotations"][key]
        return own if own.given else owner["metadata"]["annotations"][key]

    spec = template["spec"]
    containers = list(spec["containers"].items())
    if not containers:
        raise spec.error("the pod has no containers; list them under spec.containers")
    gpus = annotation(GPU_COUNT).count(default=_total(spec, _NVIDIA_GPU, _devices))
    if not gpus and annotation(GPU_MILLI).count() and not annotation(GPU_COUNT).given:
        raise annotation(GPU_MILLI).error(f"{GPU_MILLI} is given without {GPU_COUNT}; add it")
    found = Pod(
        name_of(owner),
        _total(spec, "cpu", lambda amount: amount.quantity(1000)),
        _total(spec, "memory", Field.quantity) / MIB,
        *gpu_fields(gpus, annotation(GPU_MILLI).count(default=WHOLE_GPU), annotation(GPU_MODEL).text()),
        gpu_index=_indices(annotation(GPU_INDEX)) if gpus else (),
        node_selector=spec["nodeSelector"].labels(),
        node_name=spec["nodeName"].text(),
        containers_without_cpu=sum(
            not (_request(each, "cpu").given or _request(spec, "cpu").given) for each in containers
        ),
        namespace=owner["metadata"]["namespace"].text() or "default",
        created=annotation(CREATED).time(),
        deleted=annotation(DELETED).time(),
        unscheduled=annotation(UNSCHEDULED).flag(),
        labels=template["metadata"]["labels"].labels(),
    )
    template.check(model.check_pod, found)
    owner["metadata"]["namespace"].check(model.check_name, found.namespace)
    if found.created and found.deleted and found.deleted < found.created:
        raise annotation(DELETED).error("the pod is deleted before it is created; correct one of the times")
    return found


def name_of(manifest: Field) -> str:
    name = manifest["metadata"]["name"]
    name.check(model.check_name, name.text())
    return name.text()


def unmodelled(spec: Field) -> Iterator[tuple[str, Field]]:
    """What Kubernetes would heed in this node's or pod's spec, and the simulator does not."""
    yield from ((key, spec[key]) for key in _UNMODELLED_SPEC if spec.mapping().get(key))
    if any(volume["persistentVolumeClaim"].given for volume in spec["volumes"].items()):
        yield "persistentVolumeClaim", spec["volumes"]
    for container in (*spec["containers"].items(), *spec["initContainers"].items()):
        # The paper's pods all have hostNetwork and no ports, so only ports are worth a word.
        if any(port["hostPort"].value or spec["hostNetwork"].value for port in container["ports"].items()):
            yield "hostPort", container["ports"]
        resources = container["resources"]
        for key in {*resources["requests"].mapping(), *resources["limits"].mapping()} - {"cpu", "memory", _NVIDIA_GPU}:
            yield f"the resource {key}", resources


def _total(spec: Field, resource: str, amount: Callable[[Field], int]) -> int:
    """Init containers run one at a time, each beside the sidecars before it, and sidecars go on running."""
    sidecars = start_up = 0
    for container in spec["initContainers"].items():
        asked = amount(_request(container, resource))
        start_up = max(start_up, sidecars + asked)
        sidecars += asked * (container["restartPolicy"].text() == "Always")
    running = sidecars + sum(amount(_request(container, resource)) for container in spec["containers"].items())
    of_containers = max(start_up, running)
    whole_pod = spec["resources"]["requests"][resource] if of_containers else _request(spec, resource)
    return (amount(whole_pod) if whole_pod.given else of_containers) + amount(spec["overhead"][resource])


def _request(container: Field, resource: str) -> Field:
    """Kubernetes takes the limit where no request is given."""
    request = container["resources"]["requests"][resource]
    return request if request.given else container["resources"]["limits"][resource]


def _devices(amount: Field) -> int:
    count, fraction = divmod(amount.quantity(1000), 1000)
    if fraction:
        raise amount.error(f"{amount.text()} is not a whole number of GPUs; a pod shares one through {GPU_MILLI}")
    return count


def _indices(annotation: Field) -> tuple[int, ...]:
    pieces = annotation.text().split("-") if annotation.text() else []
    if not all(piece.isdecimal() and len(piece) < 4 for piece in pieces):
        raise annotation.error(f"{GPU_INDEX} is {annotation.text()!r:.60}; write device numbers such as 0-1")
    return tuple(map(int, pieces))
