# `make rbac` writes this file from the platforms' declarations. Do not edit it.
# The smaller size: one Role in one namespace, which a profile then names.
#   kubectl apply --namespace NAMESPACE --filename namespace.yaml
# Apart from the platforms' own kinds, it has nothing that the stock `admin` role lacks.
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
  # == Every scenario ==
  # Preflight and K1 read the namespace.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  # Preflight looks for the objects that the profile names.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
  # On OpenShift: whether a pod's service account may run it as its image's own user.
  - {apiGroups: ["authorization.k8s.io"], resources: [localsubjectaccessreviews], verbs: [create]}
  # The evidence, and the operators' own state and logs.
  - {apiGroups: ["apps"], resources: [deployments, replicasets], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events, pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # Only for your own scenarios: HttpProbeOperator's pod.
  - {apiGroups: [""], resources: [pods], verbs: [create, patch, delete]}
  # Only for your own scenarios: ExecOperator.
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}

  # == AppWrapper and MCAD ==
  - {apiGroups: ["workload.codeflare.dev"], resources: [appwrappers], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: ["mcad.ibm.com"], resources: [appwrappers], verbs: [create, get, list, watch, patch, delete]}
  # The training script.
  - {apiGroups: [""], resources: [configmaps], verbs: [create, get, list, watch, patch, delete]}
  # An AppWrapper's author must be able to create its Job.
  - {apiGroups: ["batch"], resources: [jobs], verbs: [create, get, list, watch, patch, delete]}

  # == GPU nodes ==
  # The probe's program, and its pods.
  - {apiGroups: [""], resources: [configmaps, pods], verbs: [create, get, list, watch, patch, delete]}

  # == Katib ==
  - {apiGroups: ["kubeflow.org"], resources: [experiments], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: ["kubeflow.org"], resources: [suggestions, trials], verbs: [get, list, watch]}
  # K11 to K13 look at what Katib creates for a Suggestion.
  - {apiGroups: ["apps"], resources: [deployments], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, services], verbs: [get, list, watch]}

  # == Kueue ==
  # A job's Workload says why the job is held.
  - {apiGroups: ["kueue.x-k8s.io"], resources: [workloads], verbs: [get, list, watch]}
  # A run looks for the profile's queue, and waits for it.
  - {apiGroups: ["kueue.x-k8s.io"], resources: [localqueues], verbs: [get, list, watch]}
  # The jobs of kueue_admission.
  - {apiGroups: ["batch"], resources: [jobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: ["kubeflow.org"], resources: [mpijobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: ["workload.codeflare.dev"], resources: [appwrappers], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: ["trainer.kubeflow.org"], resources: [trainingruntimes, trainjobs], verbs: [create, get, list, watch, patch, delete]}

  # == The MPI operator ==
  - {apiGroups: ["kubeflow.org"], resources: [mpijobs], verbs: [create, get, list, watch, patch, delete]}
  # The operator creates these, and your own MPIJobs' files may hold them.
  - {apiGroups: ["batch"], resources: [jobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [configmaps, secrets, services], verbs: [create, get, list, watch, patch, delete]}

  # == Parallel search ==
  # The workers, and the store for their results.
  - {apiGroups: ["batch"], resources: [jobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: ["apps"], resources: [deployments], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims, secrets, services], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [services/proxy], verbs: [get, update, delete]}
  # For a control plane that has no route to the store.
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}

  # == Kubeflow Trainer and JobSet ==
  - {apiGroups: ["trainer.kubeflow.org"], resources: [trainingruntimes, trainjobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: ["jobset.x-k8s.io"], resources: [jobsets], verbs: [create, get, list, watch, patch, delete]}
  # JobSet creates these.
  - {apiGroups: ["batch"], resources: [jobs], verbs: [get, list, watch]}
  # The scripts, and what your own jobs' files hold.
  - {apiGroups: [""], resources: [configmaps, secrets, services], verbs: [create, get, list, watch, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nightrig
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nightrig}
subjects:
  - {kind: ServiceAccount, name: nightrig}
