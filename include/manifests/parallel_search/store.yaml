# The default storage of a namespace's searches. nightrig.search sets the image, and adds a ConfigMap with the program
# and a Secret with a new token, both under the same name.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: nightrig-search
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: v1
kind: Service
metadata:
  name: nightrig-search
spec:
  selector:
    nightrig.io/store: nightrig-search
  ports:
    - port: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nightrig-search
spec:
  strategy:
    type: Recreate
  selector:
    matchLabels:
      nightrig.io/store: nightrig-search
  template:
    metadata:
      labels:
        nightrig.io/store: nightrig-search
        sidecar.istio.io/inject: "false"
      annotations:
        sidecar.istio.io/inject: "false"
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: store
          image: python:3.12-slim
          command: [python3, /search/code/store_server.py, /search/data, "8080"]
          env:
            - name: NIGHTRIG_STORE_TOKEN
              valueFrom: {secretKeyRef: {name: nightrig-search, key: token}}
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
            failureThreshold: 30
          resources:
            requests: {cpu: 20m, memory: 48Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: code, mountPath: /search/code}
            - {name: data, mountPath: /search/data}
      volumes:
        - {name: code, configMap: {name: nightrig-search}}
        - {name: data, persistentVolumeClaim: {claimName: nightrig-search}}
