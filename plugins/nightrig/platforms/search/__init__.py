"""Parallel search."""
