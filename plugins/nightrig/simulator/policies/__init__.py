"""The scheduling policies.

A policy is a function of `(node, pod, context)`. It is called for nodes where the pod fits, and returns
the node's score and the device that it would give a shared pod, or `NO_DEVICE`. The highest score wins.
`engine.records` describes the arguments. A score may depend on nothing else, because it is cached until the node
changes. Each policy is compiled alone and called by address, so a run compiles only those that it uses.
"""

from typing import NamedTuple


class Policy(NamedTuple):
    plugin: str  # Its name in scheduler config files.
    summary: str
    function: str | None  # `module:name` in this package. Random has none: it draws among the nodes that fit.
    paper_label: str = ""  # Empty if it is not one of the paper's.
    paper_flags: str = ""
    chooses_device: bool = False
    rescaled: bool = False  # Its scores are stretched to 0..100 over the nodes that fit.


POLICIES = {
    "Random": Policy("RandomScore", "any node that fits, at random", None, "01-Random", "-gpusel random"),
    "DotProd": Policy(
        "DotProductScore",
        "the smallest dot product of the pod's request and the node's free resources",
        "paper:dot_product",
        "02-DotProd",
        "-dimext merge",
        chooses_device=True,
    ),
    "GpuClustering": Policy(
        "GpuClusteringScore", "nodes that host the same kind of GPU request", "paper:gpu_clustering", "03-GpuClustering"
    ),
    "GpuPacking": Policy(
        "GpuPackingScore", "used GPUs first, then used nodes, and idle nodes last", "paper:gpu_packing", "04-GpuPacking"
    ),
    "BestFit": Policy(
        "BestFitScore", "the node with the least CPU and GPU left", "paper:best_fit", "05-BestFit", rescaled=True
    ),
    "FGD": Policy(
        "FGDScore", "the node and GPU where fragmentation grows least", "paper:fgd", "06-FGD", chooses_device=True
    ),
    "LeastWaste": Policy(
        "LeastWasteScore",
        "the node and GPU where the least GPU is expected to stay permanently unallocated",
        "least_waste:score",
        chooses_device=True,
    ),
    "LeastAllocated": Policy(
        "LeastAllocatedScore",
        "the node with the most CPU and memory free, as Kubernetes does by default",
        "stock:least_allocated",
    ),
    "MostAllocated": Policy(
        "MostAllocatedScore",
        "the node with the most GPU, CPU and memory taken, as Kubernetes can be set to do",
        "stock:most_allocated",
    ),
}
