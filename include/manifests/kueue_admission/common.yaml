# What the run's queues share. In every file of this folder, the run puts its own suffix in place of "-suffix".
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: nightrig-suffix
---
# Both are below the default of 0, so that a job which a policy moves to another queue outranks no ordinary job there.
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata:
  name: nightrig-lesser-suffix
value: -2
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata:
  name: nightrig-urgent-suffix
value: -1
