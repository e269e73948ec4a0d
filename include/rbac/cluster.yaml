# The larger size: each run makes a namespace of its own, and every check applies.
#   kubectl apply --filename cluster.yaml
# RBAC cannot be limited to namespaces that do not exist yet, so these rules hold everywhere, reading Secrets included.
# Where that is too much, use namespace.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: nightrig
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nightrig
  namespace: nightrig
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nightrig
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [create, get, list, watch, delete]}
  # A new namespace is ready once it has its service account, and what else the profile names.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get]}
  # What the scenarios submit.
  - {apiGroups: [kubeflow.org], resources: [experiments, mpijobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [workload.codeflare.dev, mcad.ibm.com], resources: [appwrappers], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, get, list, watch, patch, delete]}
  # parallel_search creates these, and the files of your own MPIJobs may hold them.
  # An AppWrapper's author must be able to create its Job.
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, secrets, services], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [services/proxy], verbs: [get, update, delete]}
  # Where the control plane has no route to pods, the search's store is reached through the kubelet.
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  # On OpenShift: whether a pod's service account may run it as its image's own user.
  - {apiGroups: [authorization.k8s.io], resources: [localsubjectaccessreviews], verbs: [create]}
  # What controllers make of them, for the checks and the evidence. Also the operators' own state and logs.
  - {apiGroups: [kubeflow.org], resources: [suggestions, trials], verbs: [get, list, watch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events, pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # M5 to M9 stand in for the kubelet of pods that are never scheduled.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  # A search with no `workers` starts one on each node.
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nightrig
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nightrig}
subjects:
  - {kind: ServiceAccount, name: nightrig, namespace: nightrig}
