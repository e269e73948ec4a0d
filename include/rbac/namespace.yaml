# The smaller size: one Role in one namespace, which a profile then names.
#   kubectl apply --namespace NAMESPACE --filename namespace.yaml
# Apart from the operators' and Kueue's own kinds, it has nothing that the stock `admin` role lacks.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nightrig
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nightrig
rules:
  # K1 reads this namespace's labels.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  # Preflight looks for the profile's service account and its queue.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues], verbs: [get, list]}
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
  # What controllers make of them, for the checks and the evidence.
  - {apiGroups: [kubeflow.org], resources: [suggestions, trials], verbs: [get, list, watch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events, pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nightrig
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nightrig}
subjects:
  - {kind: ServiceAccount, name: nightrig}
