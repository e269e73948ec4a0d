apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - upstream/deploy/v2beta1/mpi-operator.yaml
images:
  - name: mpioperator/mpi-operator
    newTag: "${tag}"
