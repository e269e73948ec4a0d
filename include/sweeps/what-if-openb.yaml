# How few nodes would do for Alibaba's default trace? Its own 1,213 are so many that nothing waits, so this starts
# from none, and adds nodes of its two commonest shapes with eight GPUs.
# First run: nightrig traces fetch openb
jobs: openb/openb_pod_list_default.csv
target: 10m
clusters:
  - {add: 3-12, cpu: 96, memory: 384Gi, gpus: 8, model: G2}
  - {add: 3-12, cpu: 128, memory: 768Gi, gpus: 8, model: G3}
policies: [LeastAllocated, MostAllocated, FGD]
arrival_rates: [1, 2]
