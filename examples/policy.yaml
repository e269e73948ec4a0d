apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: example-require-owner
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}
  validations:
    - expression: "'owner' in object.metadata.labels"
      message: every ConfigMap needs an owner label
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: example-require-owner
spec:
  policyName: example-require-owner
  validationActions: [Deny]
  matchResources:
    objectSelector: # Only what this scenario submits.
      matchLabels: {nightrig.io/dag: policy_rejects}
