# `make rbac` writes this file from the platforms' declarations. Do not edit it.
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
  # == Every scenario ==
  # Preflight and K1 read the namespace.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  # Preflight looks for the objects that the profile names.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
  - {apiGroups: ["scheduling.k8s.io"], resources: [priorityclasses], verbs: [get]}
  # A run creates its namespace, and waits for the service accounts in it.
  - {apiGroups: [""], resources: [namespaces], verbs: [create, list, watch, delete]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [list, watch]}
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
  # The cleanup waits for its claims' volumes.
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list, watch]}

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
  # Which nodes offer GPUs, and their state.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  # The probes' own class, which never preempts. Not needed if the profile names such a class.
  - {apiGroups: ["scheduling.k8s.io"], resources: [priorityclasses], verbs: [create, get, list, watch, delete]}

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
  # kueue_admission makes its own queues. This reaches yours too; without it, the scenario uses the profile's queue.
  - {apiGroups: ["kueue.x-k8s.io"], resources: [clusterqueues, localqueues, resourceflavors, workloadpriorityclasses], verbs: [create, get, list, watch, patch, delete]}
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
  # M5 to M9 set pods' phases.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}

  # == Parallel search ==
  # The workers, and the store for their results.
  - {apiGroups: ["batch"], resources: [jobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: ["apps"], resources: [deployments], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims, secrets, services], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [services/proxy], verbs: [get, update, delete]}
  # For a control plane that has no route to the store.
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  # With no `workers`, one starts on each node.
  - {apiGroups: [""], resources: [nodes], verbs: [list]}

  # == Kubeflow Trainer and JobSet ==
  - {apiGroups: ["trainer.kubeflow.org"], resources: [trainingruntimes, trainjobs], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: ["jobset.x-k8s.io"], resources: [jobsets], verbs: [create, get, list, watch, patch, delete]}
  # JobSet creates these.
  - {apiGroups: ["batch"], resources: [jobs], verbs: [get, list, watch]}
  # The scripts, and what your own jobs' files hold.
  - {apiGroups: [""], resources: [configmaps, secrets, services], verbs: [create, get, list, watch, patch, delete]}
  # A profile reaches your own TrainJob's pods through a copy of its runtime.
  - {apiGroups: ["trainer.kubeflow.org"], resources: [clustertrainingruntimes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nightrig
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nightrig}
subjects:
  - {kind: ServiceAccount, name: nightrig, namespace: nightrig}
