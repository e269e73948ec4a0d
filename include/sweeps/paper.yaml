# The 1,020 runs of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023), on traces by Alibaba.
# First run: nightrig traces fetch openb
nodes: openb/openb_node_list_gpu_node.csv
traces:
  - openb/openb_pod_list_default.csv
  - openb/openb_pod_list_cpu050.csv
  - openb/openb_pod_list_cpu100.csv
  - openb/openb_pod_list_cpu200.csv
  - openb/openb_pod_list_cpu250.csv
  - openb/openb_pod_list_gpushare40.csv
  - openb/openb_pod_list_gpushare60.csv
  - openb/openb_pod_list_gpushare80.csv
  - openb/openb_pod_list_gpushare100.csv
  - openb/openb_pod_list_gpuspec10.csv
  - openb/openb_pod_list_gpuspec20.csv
  - openb/openb_pod_list_gpuspec25.csv
  - openb/openb_pod_list_gpuspec33.csv
  - openb/openb_pod_list_multigpu20.csv
  - openb/openb_pod_list_multigpu30.csv
  - openb/openb_pod_list_multigpu40.csv
  - openb/openb_pod_list_multigpu50.csv
policies: [Random, DotProd, GpuClustering, GpuPacking, BestFit, FGD]
seeds: 42-51
tune: 1.3
shuffle: true
