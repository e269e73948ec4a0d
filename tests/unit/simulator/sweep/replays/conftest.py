from pathlib import Path

import pytest

from nightrig.simulator.sweep import definition

SWEEP = """\
nodes: nodes.csv
jobs: jobs.csv
target: 1m
clusters:
  - {add: 0-4, like: A100}
"""
NODES = """\
sn,cpu_milli,memory_mib,gpu,model
a-1,96000,524288,8,A100
a-2,96000,524288,8,A100
t-1,16000,65536,1,T4
"""
JOBS = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,duration,priority\n"
QUEUES = """\
kind: ResourceFlavor
metadata: {name: any}
---
kind: WorkloadPriorityClass
metadata: {name: high}
value: 10
---
kind: ClusterQueue
metadata: {name: team}
spec:
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors: [{name: any, resources: [{name: nvidia.com/gpu, nominalQuota: QUOTA}]}]
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write and read a sweep of five jobs that each take an A100 node for an hour, at once. Two such nodes exist."""
    monkeypatch.chdir(tmp_path)
    Path("nodes.csv").write_text(NODES)
    Path("jobs.csv").write_text(JOBS + "".join(f"job-{number},1000,1024,8,1000,0,3600,\n" for number in range(5)))
    for quota in (4, 24, 80):
        Path(f"quota-{quota}.yaml").write_text(QUEUES.replace("QUOTA", str(quota)))

    def write_sweep(more="", replace=("", "")):
        Path("sweep.yaml").write_bytes((SWEEP.replace(*replace) + more).encode())
        return definition.read(Path("sweep.yaml"))

    return write_sweep
