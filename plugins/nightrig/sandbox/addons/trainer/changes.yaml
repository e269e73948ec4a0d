apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubeflow-trainer-controller-manager
spec:
  template:
    spec:
      containers:
        - name: manager
          resources:
            requests: {cpu: 50m}
          livenessProbe:
            timeoutSeconds: 10 # Three seconds are too short on a busy machine.
          readinessProbe:
            initialDelaySeconds: 0
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 10
