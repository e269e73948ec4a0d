"""The simulator's nodes and pods, and their limits."""

from datetime import datetime
from numbers import Integral, Real
from typing import NamedTuple

from nightrig.errors import SetupError

MIB = 1 << 20
WHOLE_GPU = 1000
HOSTNAME_LABEL = "kubernetes.io/hostname"

MAX_NODES = 200_000
MAX_PODS = 2_000_000
MAX_GPUS = 64  # A set of devices is one machine word.
MAX_MODELS = 62  # So is a set of models.
MAX_CPU_MILLI = 10**8
MAX_MEMORY_MIB = 2**32
MAX_NAME_LENGTH = 63 + 1 + 253  # A captured pod is called namespace/name.

# What kube-scheduler's scores count for a container with no request.
DEFAULT_CPU_MILLI = 100
DEFAULT_MEMORY_MIB = 200

Labels = tuple[tuple[str, str], ...]


class Node(NamedTuple):
    name: str
    cpu_milli: int
    memory_mib: float
    gpu: int = 0
    model: str = ""
    max_pods: int = 1001
    labels: Labels = ()

    @property
    def all_labels(self) -> dict[str, str]:
        return {HOSTNAME_LABEL: self.name, **dict(self.labels)}


class Pod(NamedTuple):
    """A pod is CPU-only, shares one GPU (`gpu_milli` below 1000), or takes `num_gpu` whole ones."""

    name: str
    cpu_milli: int
    memory_mib: float
    num_gpu: int = 0
    gpu_milli: int = 0
    gpu_spec: str = ""  # The allowed models, joined by "|". Empty allows all.
    gpu_index: tuple[int, ...] = ()  # Devices that it must take.
    node_selector: Labels = ()
    node_name: str = ""
    containers_without_cpu: int = 0
    namespace: str = "paib-gpu"
    created: datetime | None = None
    deleted: datetime | None = None
    unscheduled: bool = False  # It had failed when a snapshot was taken, and is not tried again.
    labels: Labels = ()
    scored_as: tuple[int, float] | None = None  # `nonzero_requests`, where the other fields do not imply them.

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def needs(self) -> tuple[object, ...]:
        """The fields that decide where the pod may go: `cpu_milli` to `containers_without_cpu`, and `scored_as`."""
        return (*self[1:10], self.scored_as) if self.scored_as else self[1:10]

    @property
    def scored_cpu(self) -> int:
        """The CPU that scores count: as in Kubernetes, 100m for a container with no request. Filters count none."""
        return self.cpu_milli + DEFAULT_CPU_MILLI * self.containers_without_cpu

    @property
    def nonzero_requests(self) -> tuple[int, float]:
        """The milli-CPU and MiB that kube-scheduler's scores count. A 0 is taken for a missing request."""
        memory = self.memory_mib + DEFAULT_MEMORY_MIB * self.containers_without_cpu
        return self.scored_as or (self.scored_cpu or DEFAULT_CPU_MILLI, memory or DEFAULT_MEMORY_MIB)


class Job(NamedTuple):
    """Equal pods that start and end together. Times are in seconds; `creation_time` may be a date."""

    name: str
    cpu_milli: int
    memory_mib: int
    num_gpu: int = 0
    gpu_milli: int = 0
    gpu_spec: str = ""
    creation_time: float | datetime = 0
    duration: float = 0
    replicas: int = 1
    queue: str = ""
    priority: int | str = 0


def check_name(name: str) -> None:
    if not isinstance(name, str) or not name:
        raise SetupError("the name is empty; give one")
    if len(name) > MAX_NAME_LENGTH:
        raise SetupError(f"the name {name[:20]!r}... has more than {MAX_NAME_LENGTH} characters; shorten it")
    if not name.isprintable():
        raise SetupError(f"the name {name!r} has a line break or another unprintable character; remove it")


def check_node(node: Node) -> None:
    _check_amount("cpu_milli", node.cpu_milli, MAX_CPU_MILLI)
    _check_amount("memory_mib", node.memory_mib, MAX_MEMORY_MIB, Real)
    _check_amount("gpu", node.gpu, MAX_GPUS)
    _check_amount("the pod limit", node.max_pods, MAX_PODS)


def check_pod(pod: Pod) -> None:
    _check_amount("cpu_milli", pod.cpu_milli, MAX_CPU_MILLI)
    _check_amount("memory_mib", pod.memory_mib, MAX_MEMORY_MIB, Real)
    _check_amount("num_gpu", pod.num_gpu, MAX_GPUS)
    _check_amount("gpu_milli", pod.gpu_milli, WHOLE_GPU)
    if (pod.num_gpu == 0) != (pod.gpu_milli == 0) or (pod.num_gpu > 1 and pod.gpu_milli < WHOLE_GPU):
        raise SetupError(
            f"it asks for {pod.gpu_milli} milli-GPU on each of {pod.num_gpu} GPUs; "
            "ask for 1 to 1000 on one GPU, for 1000 on several, or for no GPU"
        )
    devices = {index for index in pod.gpu_index if 0 <= index < MAX_GPUS}
    if pod.gpu_index and not len(devices) == len(pod.gpu_index) == pod.num_gpu:
        raise SetupError(f"gpu-index must name {pod.num_gpu} different devices below {MAX_GPUS}; correct or remove it")


def _check_amount(field: str, value: float, most: int, kind: type = Integral) -> None:
    if not isinstance(value, kind) or not 0 <= value <= most:
        number = "a whole number" if kind is Integral else "a number"
        raise SetupError(f"{field} is {value!r}; give {number} from 0 to {most:,}")
