apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox
          command: [httpd, -f, -p, "8080"]
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
