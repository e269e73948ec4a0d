"""Train mnist.py's perceptron on one node of a TrainJob, and print the result as a line of JSON.

It reads the variables that Trainer sets for torchrun. Starting under torchrun would import torch twice.
"""

import hashlib
import json
import os
import time

import torch
from mnist import HELD_OUT, digits, perceptron
from torch import distributed, nn


def digest(*tensors: torch.Tensor) -> str:
    return hashlib.sha256(b"".join(each.detach().numpy().tobytes() for each in tensors)).hexdigest()[:12]


def main() -> None:
    rank, nodes = int(os.environ["PET_NODE_RANK"]), int(os.environ["PET_NNODES"])
    master = f"tcp://{os.environ['PET_MASTER_ADDR']}:{os.environ['PET_MASTER_PORT']}"
    print(f"Rank {rank} of {nodes} is joining the others at {master}.", flush=True)
    distributed.init_process_group("gloo", init_method=master, rank=rank, world_size=nodes)

    torch.manual_seed(0)  # So that all ranks hold out the same digits.
    pixels, labels = digits()
    shard = torch.arange(HELD_OUT + rank, len(labels), nodes)
    torch.manual_seed(rank)
    model = nn.parallel.DistributedDataParallel(perceptron())
    first_weights = digest(*model.parameters())
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)

    accuracies, began = [], time.monotonic()
    for _ in range(int(os.environ["EPOCHS"])):
        model.train()
        for batch in shard[torch.randperm(len(shard))].split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(pixels[batch]), labels[batch]).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            right = model(pixels[:HELD_OUT]).argmax(dim=1) == labels[:HELD_OUT]
        accuracies.append(round(right.float().mean().item(), 4))

    result = {
        "rank": distributed.get_rank(),
        "nodes": distributed.get_world_size(),
        "digits": len(shard),
        "shard": digest(pixels[shard]),
        "first_weights": first_weights,
        "weights": digest(*model.parameters()),
        "accuracies": accuracies,
        "seconds": round(time.monotonic() - began, 2),
    }
    print(f"result {json.dumps(result)}", flush=True)
    distributed.barrier()  # Rank 0 hosts the rendezvous, so it must not leave first.
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
