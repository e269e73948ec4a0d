apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - upstream/config/default
images:
  - name: us-central1-docker.pkg.dev/k8s-staging-images/kueue/kueue
    newName: registry.k8s.io/kueue/kueue
    newTag: "${tag}"
patches:
  - path: changes.yaml
