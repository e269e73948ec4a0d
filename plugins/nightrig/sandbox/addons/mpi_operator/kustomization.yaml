apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - upstream/deploy/v2beta1/mpi-operator.yaml
images:
  - name: mpioperator/mpi-operator
    newTag: "${tag}"
patches:
  # With no request it starves behind the jobs on a busy machine, loses its lease and exits.
  - target: {kind: Deployment, name: mpi-operator}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/resources, value: {requests: {cpu: 100m}}}
