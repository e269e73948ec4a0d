"""What the runs of a scenario show together: since when it is red, what changed, and which checks are flaky."""
