"""A made-up cluster and workloads, the same on every machine, for trying the simulator offline."""

import random

from nightrig.simulator.model import WHOLE_GPU, Node, Pod

NODES, PODS, SEED = 400, 3000, 1

# How often a pod is CPU-only, shares a GPU, takes one, or takes several.
MIXES = {"mixed": (12, 40, 44, 4), "sharing": (5, 80, 14, 1)}

_MACHINES = {  # Cores, GiB, GPUs and model, and how common each machine is.
    (96, 512, 8, "A100"): 35,
    (64, 256, 4, "V100M32"): 20,
    (96, 384, 2, "T4"): 30,
    (24, 128, 2, "P100"): 10,
    (16, 64, 1, "A10"): 5,
}


def nodes(count: int = NODES, seed: int = SEED) -> list[Node]:
    machines = random.Random(f"nodes {seed}").choices(list(_MACHINES), list(_MACHINES.values()), k=count)
    return [
        Node(f"synthetic-node-{number:06}", cores * 1000, gib * 1024, gpus, model)
        for number, (cores, gib, gpus, model) in enumerate(machines)
    ]


def pods(mix: str = "mixed", count: int = PODS, seed: int = SEED) -> list[Pod]:
    choices = random.Random(f"{mix} {seed}").choices
    made = []
    for number in range(count):
        kind = choices(range(4), MIXES[mix])[0]
        gpus = (0, 1, 1, choices((2, 4, 8), (6, 3, 1))[0])[kind]
        milli = (0, choices((100, 200, 250, 300, 450, 500, 650, 800))[0], WHOLE_GPU, WHOLE_GPU)[kind]
        cores_per_gpu = choices((4, 8, 12, 16), (2, 4, 3, 1))[0]
        cpu = cores_per_gpu * (gpus * milli or WHOLE_GPU)
        made.append(Pod(f"synthetic-pod-{number:07}", cpu, cpu * choices((2, 4))[0], gpus, milli))
    return made
