"""Sweeps of replays, which find the fewest nodes that keep waiting under a target. docs/what-if.md has the method."""
