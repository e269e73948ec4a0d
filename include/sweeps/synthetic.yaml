# The paper's policies and LeastWaste on made-up data, so that it runs offline. It says nothing about a real cluster.
nodes: synthetic:nodes
traces: [synthetic:mixed, synthetic:sharing]
policies: [Random, DotProd, GpuClustering, GpuPacking, BestFit, FGD, LeastWaste]
seeds: 42-51
tune: 1.3
shuffle: true
