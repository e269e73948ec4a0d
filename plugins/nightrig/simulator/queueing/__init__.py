"""Replay jobs through Kueue's queues and onto nodes, with time. docs/replay.md describes the model."""

DEFAULT_POLICY = "BestFit"
