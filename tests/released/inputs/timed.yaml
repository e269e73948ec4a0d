apiVersion: v1
kind: Pod
metadata:
  name: infer
  annotations:
    alibabacloud.com/gpu-count: "1"
    alibabacloud.com/gpu-milli: "500"
    alibabacloud.com/gpu-card-model: T4
    alibabacloud.com/creation-time: "2026-01-01T00:00:00Z"
    alibabacloud.com/deletion-time: "2026-01-01T02:00:00Z"
spec:
  containers:
    - {name: main, resources: {requests: {cpu: 1500m, memory: 1.5Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: train
spec:
  replicas: 2
  template:
    metadata:
      annotations:
        alibabacloud.com/creation-time: "2026-01-01T01:00:00Z"
    spec:
      containers:
        - {name: main, resources: {limits: {cpu: 8, memory: 16G, nvidia.com/gpu: 2}}}
