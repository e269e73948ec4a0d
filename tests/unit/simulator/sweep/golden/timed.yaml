kind: Deployment
metadata:
  name: leaves
  annotations:
    alibabacloud.com/gpu-count: 1
    alibabacloud.com/gpu-milli: 300
    alibabacloud.com/creation-time: 2026-01-01T00:00:00Z
    alibabacloud.com/deletion-time: 2026-01-01T02:00:00Z
spec:
  replicas: 20
  template: {spec: {containers: [{resources: {requests: {cpu: 3500m, memory: 40Gi}}}, {name: without-cpu}]}}
---
kind: Job
metadata:
  name: stays
  annotations: {alibabacloud.com/creation-time: 2026-01-01T01:00:00Z}
spec:
  completions: 5
  template: {spec: {containers: [{resources: {limits: {cpu: 14, memory: 16G, nvidia.com/gpu: 2}}}]}}
---
kind: Pod
metadata:
  name: pinned
  annotations:
    alibabacloud.com/gpu-count: 1
    alibabacloud.com/gpu-milli: 450
    alibabacloud.com/gpu-index: 0
    alibabacloud.com/creation-time: 2026-01-01T03:00:00Z
spec: {nodeName: case-node-0000, containers: [{resources: {requests: {cpu: 1}}}]}
