# The rule of OpenShift's SCC restricted-v2 about users: it fills in one that is left out, and refuses any other than
# those of the namespace's range, unless the pod's service account may use nonroot-v2.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: scc
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector:
      matchLabels: {example.com/scc: restricted-v2}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{securityContext: Object.spec.securityContext{
            runAsUser: object.spec.?securityContext.?runAsUser.orValue(54321),
            fsGroup: object.spec.?securityContext.?fsGroup.orValue(54321)
          }}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: scc
spec:
  policyName: scc
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: scc
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {example.com/scc: restricted-v2}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  variables:
    - name: outside
      expression: >-
        ([object.spec.?securityContext.?runAsUser.orValue(50000), object.spec.?securityContext.?fsGroup.orValue(50000)]
          + object.spec.containers.map(each, each.?securityContext.?runAsUser.orValue(50000))
          + object.spec.?initContainers.orValue([]).map(each, each.?securityContext.?runAsUser.orValue(50000))
        ).filter(id, id < 50000 || id > 59999)
  validations:
    - expression: >-
        size(variables.outside) == 0 || (!(0 in variables.outside) &&
          authorizer.serviceAccount(request.namespace, object.spec.serviceAccountName)
            .group("security.openshift.io").resource("securitycontextconstraints").name("nonroot-v2")
            .namespace(request.namespace).check("use").allowed())
      reason: Forbidden
      messageExpression: >-
        "unable to validate against any security context constraint: [provider restricted-v2: .containers[0].runAsUser: "
        + "Invalid value: " + string(variables.outside[0]) + ": must be in the ranges: [50000, 59999]]"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: scc
spec:
  policyName: scc
  validationActions: [Deny]
