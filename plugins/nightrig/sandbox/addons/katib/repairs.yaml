# With this label the controller's webhook guards the controller's own pod, which then can never be replaced.
apiVersion: v1
kind: Namespace
metadata:
  name: kubeflow
  labels:
    katib.kubeflow.org/metrics-collector-injection: null
---
# Upstream has no readiness probe here, and the program listens only 5 s after it starts.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: katib-db-manager
  namespace: kubeflow
spec:
  template:
    spec:
      containers:
        - name: katib-db-manager
          readinessProbe:
            tcpSocket:
              port: 6789
            periodSeconds: 1
            timeoutSeconds: 5
