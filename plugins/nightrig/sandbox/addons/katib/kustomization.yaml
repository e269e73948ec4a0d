apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - upstream/manifests/v1beta1/installs/katib-standalone-postgres
images:
  - name: ghcr.io/kubeflow/katib/katib-controller
    newTag: "${tag}"
  - name: ghcr.io/kubeflow/katib/katib-db-manager
    newTag: "${tag}"
  - name: postgres
    newName: localhost/nightrig/postgres
    newTag: "14"
configMapGenerator:
  - name: katib-config
    namespace: kubeflow
    behavior: replace
    files: [katib-config.yaml]
    options:
      disableNameSuffixHash: true
patches:
  - path: changes.yaml
  - path: repairs.yaml
  # The UI needs a web build.
  - target:
      name: katib-ui
    patch: |
      $patch: delete
      kind: Any
      metadata:
        name: any
