apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - upstream/config/default
images:
  - name: quay.io/ibm/appwrapper
    newTag: "${tag}"
patches:
  - path: changes.yaml
