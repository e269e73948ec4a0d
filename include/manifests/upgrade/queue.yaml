# Room for one job.yaml. All three are renamed, and the ClusterQueue is limited to the work's namespace.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: flavor
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: cluster-queue
spec:
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: flavor
          resources:
            - {name: cpu, nominalQuota: 10m}
            - {name: memory, nominalQuota: 16Mi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: local-queue
spec:
  clusterQueue: cluster-queue
