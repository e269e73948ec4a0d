# A policy in a file of its own, against three built-in ones, on made-up data.
nodes: synthetic:nodes
traces: [synthetic:mixed, synthetic:sharing]
policies: [policies/spare_cpu.py, BestFit, FGD, LeastWaste]
seeds: 42-51
tune: 1.3
shuffle: true
