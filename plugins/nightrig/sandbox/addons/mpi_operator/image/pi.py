#!/usr/bin/env python3
"""Estimate pi from random points, a share on each MPI rank. It prints what the operator's own example prints."""

import math
import random

from mpi4py import MPI

POINTS_PER_RANK = 1_000_000

world = MPI.COMM_WORLD
if world.rank == 0:
    print(f"Workers: {world.size}", flush=True)
print(f"Rank {world.rank} on host {MPI.Get_processor_name()}\n", end="", flush=True)

draw = random.Random(world.rank).random
in_circle = world.reduce(sum(math.hypot(draw(), draw()) <= 1 for _ in range(POINTS_PER_RANK)))
if world.rank == 0:
    print(f"pi is approximately {4 * in_circle / (POINTS_PER_RANK * world.size):.16f}", flush=True)
