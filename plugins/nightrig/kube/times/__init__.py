"""How long the cluster took over a workload, by its own timestamps."""
