"""The layouts of what compiled code reads and writes. CPU and GPU are in thousandths, memory in bytes."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nightrig.simulator.model import MAX_GPUS, MAX_MODELS, WHOLE_GPU

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
NodeState: TypeAlias = Any  # A record of NODE.
Request: TypeAlias = Any  # A record of REQUEST.

NO_DEVICE = -1
NO_NODE = -1
SHARED = 0
CPU_ONLY = -1

# The paper's largest node, by which several policies scale.
CPU_SCALE = 128_000
GPU_SCALE = 8_000

# A pod's outcome. The failures are in the order of the filters: a pod that fits nowhere is given the last
# filter that any node reached.
NO_SELECTED_NODE, NO_MODEL, NO_GPU, NO_CPU, NO_MEMORY, NO_POD_SLOT, FAILED_BEFORE, PLACED, DELETED = range(9)
FAILURES = (
    "no node matches the selector",
    "no node has the GPU model",
    "no node has the GPUs free",
    "too little CPU",
    "too little memory",
    "pod limit reached",
    "marked unscheduled in the input",
)

NODE = np.dtype(
    [
        ("memory_free", "i8"),
        ("fragmentation", "f8"),
        ("gpus", "i8"),
        ("cpu_free", "i4"),
        ("gpu_free", "i4"),  # Summed over the devices.
        ("pods_free", "i4"),
        ("index", "i4"),  # Its place among the nodes by name.
        ("model", "i2"),
        ("idle", "i2"),  # Devices that no pod uses.
        ("max_free", "i2"),  # The most that is free on one device.
        ("cpu", "i4"),
        ("gpu_pods", "i4"),
        ("devices", "i2", (MAX_GPUS,)),  # What is free on each.
        ("hosted", "u2", (MAX_GPUS + 1,)),  # Pods of each kind.
        ("memory", "i8"),
        ("nonzero_cpu", "i8"),  # This and the next are summed over its pods.
        ("nonzero_memory", "i8"),
    ],
    align=True,
)

REQUEST = np.dtype(
    [
        ("cpu", "i8"),  # As scores count it.
        ("cpu_taken", "i8"),
        ("memory", "i8"),
        ("gpus", "i8"),
        ("milli", "i8"),  # On each of them.
        ("demand", "i8"),  # gpus * milli
        ("kind", "i8"),  # CPU_ONLY, SHARED, or the number of whole GPUs.
        ("models", "i8"),  # A bit for each model that it accepts.
        ("forced", "i8"),  # A bit for each device that it must take.
        ("selector", "i8"),  # Its row of selected nodes. Row 0 selects all.
        ("only_node", "i8"),  # The index of the one node that it may use, or NO_NODE.
        ("nonzero_cpu", "i8"),  # This and the next are `Pod.nonzero_requests`.
        ("nonzero_memory", "i8"),
    ]
)

SHAPE = np.dtype([("cpu", "i8"), ("gpus", "i8"), ("milli", "i8"), ("models", "i8"), ("frequency", "f8")])

WASTE_TABLES = np.dtype(
    [
        ("gap_waste", "f8", (WHOLE_GPU + 1,)),  # By what is free on a device: how much of that will stay free.
        ("gap_need", "f8", (WHOLE_GPU + 1,)),  # The CPU that filling the rest will take, as the GPU that it is worth.
        ("scarcity", "f8", (MAX_MODELS,)),  # By model: the share that pods tied to it will need.
        ("gpu_per_cpu", "f8"),  # What CPU is worth; 0 if the pods ask for none.
    ]
)

SHORTAGE = np.dtype(
    [
        ("starved", "f8"),  # The share of GPU pods that take one GPU and need more CPU than this level has.
        ("broken", "f8", (MAX_GPUS + 1,)),  # By idle devices: what multi-GPU pods cannot use, by their share of demand.
    ]
)

FAULT = np.dtype([("happened", "?"), ("device", "i8"), ("node", NODE), ("pod", REQUEST)], align=True)

PLACEMENT = np.dtype([("request", "i4"), ("outcome", "i4"), ("node", "i8"), ("devices", "i8")])

SAMPLE = np.dtype(
    [
        ("arrived", "i8"),
        ("used_nodes", "i8"),
        ("used_nodes_gpus", "i8"),
        ("gpu_free", "i8"),
        ("fragmentation", "f8"),
        ("unusable", "f8"),  # The part of it owed to CPU-only shapes and those that need another model.
    ]
)


class Context(NamedTuple):
    """What a policy is given besides the node and the pod."""

    shapes: Array  # The typical pods: records of SHAPE, most frequent first.
    cpu_levels: Array  # This and the next two are the lookup table of `fragmentation.from_table`.
    columns: Array
    usable: Array
    coverage: float  # The sum of the frequencies: 1, or 0 without typical pods.
    dim_ext: int = 0
    norm: int = 0
    waste_tables: Array = np.zeros(0, WASTE_TABLES)  # One record, if LeastWaste is enabled.
    shortages: Array = np.zeros(0, SHORTAGE)  # With it, one for each level of CPU.
    fault: Array = np.zeros(0, FAULT)  # One record, for the placement on which a user's policy failed.


def device_list(mask: int) -> list[int]:
    return [device for device in range(min(MAX_GPUS, (mask % 2**MAX_GPUS).bit_length())) if mask >> device & 1]
