"""Convert one Kubernetes node or pod template to the simulator's `Node` or `Pod`."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, Field, model_validator

from nightrig.simulator import model
from nightrig.simulator.inputs.csv_traces import gpu_fields
from nightrig.simulator.inputs.validation import Count, Flag, Milli, Model, Place, Quantity, Text, Time, validate
from nightrig.simulator.model import DEFAULT_CPU_MILLI, DEFAULT_MEMORY_MIB, MIB, WHOLE_GPU, Node, Pod

GPU_COUNT = "alibabacloud.com/gpu-count"
GPU_MILLI = "alibabacloud.com/gpu-milli"
GPU_MODEL = "alibabacloud.com/gpu-card-model"
GPU_INDEX = "alibabacloud.com/gpu-index"
CREATED = "alibabacloud.com/creation-time"
DELETED = "alibabacloud.com/deletion-time"
UNSCHEDULED = "simon/pod-unscheduled"
NVIDIA_GPU = "nvidia.com/gpu"
NVIDIA_MODEL = "nvidia.com/gpu.product"
MODEL_LABELS = (GPU_MODEL, NVIDIA_MODEL, "cloud.google.com/gke-accelerator")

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
_log = logging.getLogger(__name__)


def _whole_gpus(milli: int) -> int:
    if milli % WHOLE_GPU:
        raise ValueError(f"is {milli / WHOLE_GPU:g}, not a whole number of GPUs; a pod shares one through {GPU_MILLI}")
    return milli // WHOLE_GPU


_Gpus = Annotated[Milli, AfterValidator(_whole_gpus)]


class _Amounts(Model):
    cpu: Milli | None = None
    memory: Quantity | None = None
    gpus: _Gpus | None = Field(default=None, validation_alias=NVIDIA_GPU)


class _NodeSize(_Amounts):
    gpus: _Gpus = Field(default=0, validation_alias=AliasChoices(GPU_COUNT, NVIDIA_GPU))
    pods: Quantity = Node._field_defaults["max_pods"]


class _Resources(Model):
    requests: _Amounts = _Amounts()
    limits: _Amounts = _Amounts()

    @model_validator(mode="before")
    @classmethod
    def _drop_unused_limits(cls, value: Any) -> Any:
        """A limit beside a request is never read, so it need not be valid."""
        match value:
            case {"requests": dict(requests), "limits": dict(limits)}:
                return value | {"limits": {key: limit for key, limit in limits.items() if requests.get(key) is None}}
        return value

    def request(self, resource: str) -> int | None:
        """Return the request or, as Kubernetes does where there is none, the limit."""
        request: int | None = getattr(self.requests, resource)
        return getattr(self.limits, resource) if request is None else request


class _Container(Model):
    resources: _Resources = _Resources()
    ports: tuple[Model, ...] = ()


class _Spec(Model):
    """A pod's spec. The fields of a node's are in `extra`."""

    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: _Resources = _Resources()
    overhead: _Amounts = _Amounts()
    node_name: Text = ""
    volumes: tuple[Model, ...] = ()

    @property
    def all_containers(self) -> tuple[_Container, ...]:
        return self.init_containers + self.containers

    @property
    def ends_first(self) -> tuple[bool, ...]:
        """For each of `all_containers`, whether it ends before the next one starts."""
        ending = tuple(container.extra.get("restartPolicy") != "Always" for container in self.init_containers)
        return ending + (False,) * len(self.containers)


class _Annotations(Model):
    gpu_count: Count | None = Field(default=None, validation_alias=GPU_COUNT)
    gpu_milli: Count | None = Field(default=None, validation_alias=GPU_MILLI)
    gpu_model: Text = Field(default="", validation_alias=GPU_MODEL)
    gpu_index: Text = Field(default="", validation_alias=GPU_INDEX)
    created: Time = Field(default=None, validation_alias=CREATED)
    deleted: Time = Field(default=None, validation_alias=DELETED)
    unscheduled: Flag = Field(default=False, validation_alias=UNSCHEDULED)


class Template(Model):
    """A node, a pod or a pod template."""

    metadata: Model = Model()
    spec: _Spec = Field(default_factory=_Spec)


class Unmodelled:
    """Collects what the input has and the simulator does not model, to warn once about each thing."""

    def __init__(self, modelled: Collection[str] = ()) -> None:
        self._modelled = modelled  # Further resources that the caller takes care of.
        self._first: dict[str, Place] = {}
        self._counts = Counter[str]()

    def add(self, what: str, place: Place) -> None:
        self.note(f"{what} is not modelled, and has no effect on runs", place)

    def note(self, message: str, place: Place) -> None:
        """Add a warning in the caller's own words."""
        self._first.setdefault(message, place)
        self._counts[message] += 1

    def add_spec(self, template: Template, place: Place) -> None:
        """Add what Kubernetes would take into account in this node's or pod's spec."""
        spec, place = template.spec, place.at("spec")
        for key in filter(spec.extra.get, _UNMODELLED_SPEC):
            self.add(key, place.at(key))
        if any("persistentVolumeClaim" in volume.extra for volume in spec.volumes):
            self.add("persistentVolumeClaim", place.at("volumes"))
        for key, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
            for index, container in enumerate(containers):
                # The paper's pods all have hostNetwork and no ports, so hostNetwork alone gets no warning.
                if any(port.extra.get("hostPort") or spec.extra.get("hostNetwork") for port in container.ports):
                    self.add("hostPort", place.at(key, index, "ports"))
                for name in container.resources.requests.extra | container.resources.limits.extra:
                    if name not in self._modelled:
                        self.add(f"the resource {name}", place.at(key, index, "resources"))

    def messages(self) -> list[str]:
        """Return the warnings, without their places."""
        return sorted(self._counts)

    def warn(self) -> None:
        for message, count in sorted(self._counts.items()):
            others = f" (and {count - 1:,} more)" if count > 1 else ""
            _log.warning("%s%s: %s", self._first[message], others, message)


def node(value: Any, place: Place, unmodelled: Unmodelled) -> Node:
    manifest = validate(Template, value, place.at)
    unmodelled.add_spec(manifest, place)
    status = manifest.part("status", Model, place)
    key = "allocatable" if "allocatable" in status.extra else "capacity"
    size_place, labels = place.at("status", key), _pairs(manifest.metadata, "labels", place.at("metadata"))
    size = status.part(key, _NodeSize, place.at("status"))
    if size.cpu is None or size.memory is None:
        raise size_place.error("the node's size is missing; give cpu and memory under status.allocatable")
    name = _name(manifest.metadata, place)
    gpu_model = next(filter(None, map(dict(labels).get, MODEL_LABELS)), "")
    found = Node(name, size.cpu, size.memory / MIB, size.gpus, gpu_model, size.pods, labels)
    with size_place.in_errors():
        model.check_node(found)
    return found


def pod(value: Any, place: Place, unmodelled: Unmodelled) -> Pod:
    manifest = validate(Template, value, place.at)
    unmodelled.add_spec(manifest, place)
    return from_template(manifest, place, manifest.metadata, place)


def from_template(template: Template, place: Place, owner: Model, owner_place: Place) -> Pod:
    """Return the pod that a template describes, under its owner's name."""
    spec = template.spec
    if not spec.containers:
        raise place.at("spec").error("the pod has no containers; list them under spec.containers")
    own = template.metadata.part("annotations", Model, place.at("metadata")).extra
    inherited = owner.part("annotations", Model, owner_place.at("metadata")).extra

    def locate(key: str) -> Place:
        return (place if key in own else owner_place).at("metadata", "annotations", key)

    annotations = validate(_Annotations, inherited | own, locate)
    gpus = _total(spec, "gpus") if annotations.gpu_count is None else annotations.gpu_count
    if not gpus and annotations.gpu_milli and annotations.gpu_count is None:
        raise locate(GPU_MILLI).error(f"{GPU_MILLI} is given without {GPU_COUNT}; add it")
    without_cpu = sum(container.resources.request("cpu") is None for container in spec.containers)
    found = Pod(
        _name(owner, owner_place),
        _total(spec, "cpu"),
        _total(spec, "memory") / MIB,
        *gpu_fields(gpus, WHOLE_GPU if annotations.gpu_milli is None else annotations.gpu_milli, annotations.gpu_model),
        gpu_index=_device_numbers(annotations.gpu_index, locate(GPU_INDEX)) if gpus else (),
        node_selector=_pairs(spec, "nodeSelector", place.at("spec")),
        node_name=spec.node_name,
        containers_without_cpu=without_cpu if spec.resources.request("cpu") is None else 0,
        namespace=_name(owner, owner_place, "namespace", default="default"),
        created=annotations.created,
        deleted=annotations.deleted,
        unscheduled=annotations.unscheduled,
        labels=_pairs(template.metadata, "labels", place.at("metadata")),
    )
    with place.in_errors():
        model.check_pod(found)
    if found.created and found.deleted and found.deleted < found.created:
        raise locate(DELETED).error("the pod is deleted before it is created; correct one of the times")
    scored = (_total(spec, "cpu", DEFAULT_CPU_MILLI), _total(spec, "memory", DEFAULT_MEMORY_MIB * MIB) / MIB)
    return found if scored == found.nonzero_requests else found._replace(scored_as=scored)


def _name(metadata: Model, place: Place, key: str = "name", default: str = "") -> str:
    name = metadata.part(key, Text, place.at("metadata")) or default
    with place.at("metadata", key).in_errors():
        model.check_name(name)
    return name


def _total(spec: _Spec, resource: str, default: int = 0) -> int:
    """Return a pod's request, with `default` for each container that has none."""
    stated = [container.resources.request(resource) for container in spec.all_containers]
    of_containers = peak(spec.ends_first, [default if amount is None else amount for amount in stated])
    of_pod = getattr(spec.resources.requests, resource) if any(stated) else spec.resources.request(resource)
    return (of_containers if of_pod is None else of_pod) + (getattr(spec.overhead, resource) or 0)


def peak(ends_first: Sequence[bool], amounts: Sequence[int]) -> int:
    """Return the most that containers need at once, given in the order in which they start.

    An init container ends before the next one starts, unless it is a sidecar.
    """
    running = most = 0
    for ends, amount in zip(ends_first, amounts, strict=True):
        most = max(most, running + amount)
        running += 0 if ends else amount
    return most


def _device_numbers(text: str, place: Place) -> tuple[int, ...]:
    pieces = text.split("-") if text else []
    if not all(piece.isdecimal() and len(piece) < 4 for piece in pieces):
        raise place.error(f"{GPU_INDEX} is {text!r:.60}; write device numbers such as 0-1")
    return tuple(map(int, pieces))


def _pairs(parent: Model, key: str, place: Place) -> model.Labels:
    labels = validate(dict[Any, Text], parent.extra.get(key, {}), place.at(key).at)
    return tuple(sorted((str(name), value) for name, value in labels.items()))
