# How many nodes keep waiting short? The jobs are made up, so that it runs offline.
nodes: what-if/nodes.csv
jobs: synthetic:jobs
target: 30m  # For the 95th percentile of waiting.
clusters:
  - {add: 0-12, like: A100}
queues: [what-if/today.yaml, what-if/doubled.yaml]
policies: [LeastAllocated, MostAllocated]
arrival_rates: [1, 1.25]
