"""What a probe reports, and what its pod's status says of how it has fared."""

import re
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from nightrig.errors import CheckFailed, Inconclusive, NightrigError, NotApplicable
from nightrig.kube import objects
from nightrig.kube.evidence import container_statuses
from nightrig.kube.objects import Object
from nightrig.platforms.gpu.manifests import CONTAINER

PREEMPTED = "The probe gave way to a pod of higher priority."

_Speed = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_NEVER_RAN = ("StartError", "ContainerCannotRun", "ContainerStatusUnknown")
_CANNOT_START = ("InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
_NO_ROOM = re.compile(r"Insufficient [\w./-]*\w|Too many pods")


class Product(BaseModel):
    """The matrix product on one device."""

    model: str
    checksum: str  # As text, since it may be "nan".
    differing: int  # Repeats that gave another product than the first.
    gflops: _Speed


class Reduction(BaseModel):
    total: str
    wrong: int  # Numbers, over all rounds.
    bytes_per_second: _Speed


class Reading(BaseModel):
    """What include/workloads/gpu/probe.py has found. It lacks what the program did not get to."""

    files: list[str]
    visible_devices: str = ""
    driver: str = ""
    cuda: str = ""  # The latest version that the driver supports.
    driver_error: str = ""
    cuda_gpus: int = 0
    nvml_gpus: int = 0
    torch: str = ""
    runtime: str = ""  # The version of CUDA or ROCm for which PyTorch was built.
    torch_gpus: int | None = None
    products: list[Product] = []
    reduction: Reduction | None = None
    error: str = ""
    is_complete: bool = False

    @property
    def most_gpus(self) -> int:
        """The largest number of GPUs that any way of counting gives."""
        return max(len(self.files), self.cuda_gpus, self.nvml_gpus, self.torch_gpus or 0)

    @property
    def counts(self) -> str:
        cuda = self.driver_error or self.cuda_gpus
        torch = "" if self.torch_gpus is None else f"; PyTorch: {self.torch_gpus}"
        return f"device files: {', '.join(self.files) or 'none'}; CUDA: {cuda}; NVML: {self.nvml_gpus}{torch}"


@dataclass
class Outcome:
    """How one pod ended. Without an `error` it has a complete `reading`, unless we stopped it."""

    error: NightrigError | None = None
    reading: Reading | None = None
    has_started: bool = False
    began: float = 0
    ended: float = 0
    pod: Object = field(default_factory=dict)  # Its last state, if it was created.
    log: str = ""  # Read only if it went wrong.

    @property
    def has_a_sum(self) -> bool:
        return bool(not self.error and self.reading and self.reading.reduction)


def state_of(pod: Object) -> Object:
    """Return the state of the probe's container. Admission may have added others."""
    return next((each.get("state") or {} for each in container_statuses(pod) if each["name"] == CONTAINER), {})


def final_outcome(pod: Object) -> Outcome | None:
    """Return the outcome of a pod that has ended or can never start, and otherwise None."""
    status, state = pod.get("status") or {}, state_of(pod)
    reason, disruption = status.get("reason") or "", objects.condition(pod, "DisruptionTarget") or {}
    if reason == "Preempting" or disruption.get("reason") == "PreemptionByScheduler":
        return Outcome(NotApplicable(PREEMPTED))
    if reason.startswith("OutOf"):
        return Outcome(NotApplicable(f"The node filled up before the probe could start ({reason})."))
    if status.get("phase") == "Failed" and (reason or "terminated" not in state):
        cause = f"{reason}: {status.get('message', '')}".strip(": ")
        return Outcome(CheckFailed("The kubelet refused or ended the probe's pod.", causes=[cause] if cause else []))
    ended, waiting = state.get("terminated") or {}, state.get("waiting") or {}
    if ended.get("reason") in _NEVER_RAN or waiting.get("reason") in _CANNOT_START:
        return Outcome(CheckFailed("The probe's container cannot start.", causes=[describe(ended or waiting)]))
    return _of_program(ended) if ended else None


def unschedulable(pod: Object) -> str:
    """Return the scheduler's reason for leaving the pod without a node, or "" if it has given none."""
    scheduled = objects.condition(pod, "PodScheduled") or {}
    return str(scheduled.get("message") or "?") if scheduled.get("reason") == "Unschedulable" else ""


def shortages(pod: Object) -> list[str]:
    """Return what the scheduler says that the pod's node has run out of."""
    return list(dict.fromkeys(_NO_ROOM.findall(unschedulable(pod))))


def describe(state: Object) -> str:
    return objects.shortened(f"{state.get('reason')}: {state.get('message') or ''}".rstrip(": "), 1000)


def _of_program(ended: Object) -> Outcome:
    try:
        reading = Reading.model_validate_json(ended.get("message") or "")
    except ValidationError:
        reading = None
    error: NightrigError | None = None
    if reading and reading.error.startswith("ModuleNotFoundError"):
        error = Inconclusive(f"The probe cannot run in this image: {reading.error}. Give an `image` with PyTorch.")
    elif reading and "no kernel image is available" in reading.error:
        built = f"PyTorch {reading.torch} is not built for this model of GPU"
        error = Inconclusive(f"The probe cannot run in this image: {built}. Give an `image` that is.")
    elif reading and reading.error:
        error = CheckFailed(f"The probe raised {reading.error}")
    elif ended.get("exitCode"):
        error = CheckFailed(f"The probe exited with code {ended['exitCode']} ({ended.get('reason')}).")
    elif not (reading and reading.is_complete):
        seen = objects.shortened(ended.get("message") or "no termination message", 500)
        error = CheckFailed("The probe's container ended without a whole report.", last_seen=seen)
    return Outcome(error, reading, has_started=True)
