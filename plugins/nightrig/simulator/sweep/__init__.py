"""Sweeps: many runs of the simulator, stored and reported together. Those of replays are in `replays`."""
