apiVersion: v1
kind: ConfigMap
metadata:
  name: resumes-finish
data:
  finish: ""
