apiVersion: apps/v1
kind: Deployment
metadata:
  name: katib-controller
  namespace: kubeflow
spec:
  template:
    spec:
      containers:
        - name: katib-controller
          resources:
            requests: {cpu: 100m} # With none it starves behind the trials on a busy machine.
          livenessProbe:
            timeoutSeconds: 10
          readinessProbe:
            periodSeconds: 1
            timeoutSeconds: 5
---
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
          resources:
            requests: {cpu: 30m}
          livenessProbe:
            timeoutSeconds: 10
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: katib-postgres
  namespace: kubeflow
spec:
  template:
    spec:
      containers:
        - name: katib-postgres
          resources:
            requests: {cpu: 30m}
