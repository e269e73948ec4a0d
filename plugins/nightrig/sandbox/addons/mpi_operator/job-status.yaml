# To resume a job that had started, v0.8.2 updates the launcher Job's status, which its own role does not allow.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mpi-operator-job-status
rules:
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mpi-operator-job-status
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: mpi-operator-job-status
subjects:
  - kind: ServiceAccount
    name: mpi-operator
    namespace: mpi-operator
