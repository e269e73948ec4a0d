nodes: ../../oracle/02-fgd-gpuspec-typical/nodes.csv
traces:
  - ../../oracle/02-fgd-gpuspec-typical/pods.csv  # Pods that are tied to GPU models.
  - synthetic:mixed  # More than the cluster holds, so tuning drops pods.
  - timed.yaml
policies:
  - Random, DotProd, GpuClustering, GpuPacking, BestFit, FGD, LeastWaste, LeastAllocated, MostAllocated
  - {name: share, args: -DotProd 1 -dimext share -norm node}
  - {name: divide, args: -DotProd 1 -dimext divide -norm pod}
  - {name: extend, args: -DotProd 1 -dimext extend}
  - {name: mix, args: -BestFit 500 -FGD 300 -GpuPacking 150 -Random 50 -gpusel worst}
  - name: typical
    args: -FGD 1 --is-involved-cpu-pods false --pod-popularity-threshold 70 --pod-increase-step 3 --gpu-res-weight 0.5
  - custom.py
seeds: 42
tune: 1.3
shuffle: true
