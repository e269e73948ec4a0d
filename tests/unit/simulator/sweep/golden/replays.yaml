# The replays whose results test_golden.py pins. The cluster is small, so that jobs wait and are preempted.
nodes: nodes.csv
jobs: jobs.csv
target: 0
clusters: {add: 3, cpu: 96, memory: 512Gi, gpus: 8, model: A100}
queues: [queues.yaml, none]
policies: [Random, DotProd, GpuClustering, GpuPacking, BestFit, FGD, LeastWaste, LeastAllocated, MostAllocated]
arrival_rates: 1.1
seeds: 1
