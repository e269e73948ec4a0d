apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: kubernetes.io/host-path
---
# No pull can work here, so a pod that asks for one gets the image that the node holds.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: use-held-images
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded # Webhooks add sidecars.
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.spec.containers.transformList(index, container, container.imagePullPolicy == "Always",
            JSONPatch{op: "replace", path: "/spec/containers/%d/imagePullPolicy".format([index]), value: "IfNotPresent"})
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.spec.?initContainers.orValue([]).transformList(index, container, container.imagePullPolicy == "Always",
            JSONPatch{op: "replace", path: "/spec/initContainers/%d/imagePullPolicy".format([index]), value: "IfNotPresent"})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: use-held-images
spec:
  policyName: use-held-images
