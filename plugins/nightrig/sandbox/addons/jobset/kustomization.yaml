apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - upstream/config/default
images:
  - name: us-central1-docker.pkg.dev/k8s-staging-images/jobset/jobset
    newName: registry.k8s.io/jobset/jobset
    newTag: "${tag}"
patches:
  - path: changes.yaml
