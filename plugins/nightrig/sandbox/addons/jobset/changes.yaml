apiVersion: apps/v1
kind: Deployment
metadata:
  name: jobset-controller-manager
  namespace: jobset-system
spec:
  template:
    spec:
      containers:
        - name: manager
          resources:
            requests: {cpu: 50m} # Upstream's 500m is a quarter of a small machine.
          livenessProbe:
            timeoutSeconds: 10 # One second is too short on a busy machine.
          readinessProbe:
            initialDelaySeconds: 0
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 10
