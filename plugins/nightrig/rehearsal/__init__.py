"""Rehearse an operator's upgrade: its stages, what changed between the versions, and the report."""
