# A queue for one namespace. It is in no cohort, so it neither lends, borrows, nor preempts in any other.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: nightrig-suffix
spec:
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: default
  queueingStrategy: BestEffortFIFO
  preemption:
    withinClusterQueue: LowerPriority
    reclaimWithinCohort: Never
  resourceGroups:
    # Only the number of pods is scarce, so that a sidecar or a LimitRange does not change what fits.
    - coveredResources: [pods, cpu, memory, ephemeral-storage]
      flavors:
        - name: nightrig-suffix
          resources:
            - {name: pods, nominalQuota: "2"}
            - {name: cpu, nominalQuota: 1T}
            - {name: memory, nominalQuota: 1T}
            - {name: ephemeral-storage, nominalQuota: 1T}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: nightrig-suffix
spec:
  clusterQueue: nightrig-suffix
