# Upstream's probe finds the controller ready only after 15 s.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: appwrapper-controller-manager
  namespace: appwrapper-system
spec:
  template:
    spec:
      containers:
        - name: manager
          livenessProbe:
            timeoutSeconds: 10 # One second is too short on a busy machine.
          readinessProbe:
            initialDelaySeconds: 0
            periodSeconds: 1
            timeoutSeconds: 5
