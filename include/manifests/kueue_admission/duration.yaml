# How long the pods of job.yaml run. Each reads it as it starts.
apiVersion: v1
kind: ConfigMap
metadata:
  name: duration-suffix
data:
  RUN_SECONDS: "86400"
