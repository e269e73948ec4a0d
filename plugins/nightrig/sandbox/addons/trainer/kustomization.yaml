# Upstream's overlay `manager`, without the JobSet that it downloads.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeflow-system
resources:
  - upstream/manifests/overlays/manager/namespace.yaml
  - upstream/manifests/base/crds
  - upstream/manifests/base/manager
  - upstream/manifests/base/rbac
  - upstream/manifests/base/webhook
images:
  - name: ghcr.io/kubeflow/trainer/trainer-controller-manager
    newTag: "${tag}"
secretGenerator:
  - name: kubeflow-trainer-webhook-cert
    namespace: kubeflow-system
    options:
      disableNameSuffixHash: true
patches:
  - path: changes.yaml
