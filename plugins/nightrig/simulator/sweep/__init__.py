"""Sweeps: every trace under every policy with every seed."""
