# The smaller size: one Role in one namespace, which a profile then names.
#   kubectl apply --namespace NAMESPACE --filename namespace.yaml
# Apart from the operators' own kinds, it has nothing that the stock `admin` role lacks.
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
  # Preflight looks for the profile's service account.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
  # What the scenarios submit.
  - {apiGroups: [kubeflow.org], resources: [experiments, mpijobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [workload.codeflare.dev, mcad.ibm.com], resources: [appwrappers], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, get, list, watch, patch, delete]}
  # parallel_search creates these; the others only read them. An AppWrapper's author must be able to create its Job.
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, watch, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [create, get, list, watch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, secrets, services], verbs: [create, get, list, watch, delete]}
  - {apiGroups: [""], resources: [services/proxy], verbs: [get, update, delete]}
  # What controllers make of them, for the checks and the evidence.
  - {apiGroups: [kubeflow.org], resources: [suggestions, trials], verbs: [get, list, watch]}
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
