nodes: nodes.csv
traces: [pods.csv, timed.yaml, synthetic:sharing]
policies:
  - FGD
  - {name: mix, args: "-FGD 700 -BestFit 300"}
  - policy.py
seeds: 42
tune: 1.3
shuffle: true
