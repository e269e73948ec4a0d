# A runtime in the namespace, so that no cluster-wide right is needed. Its pods see a ConfigMap's files in /files.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: nightrig-shell
spec:
  mlPolicy:
    numNodes: 1 # Each TrainJob asks for two.
    torch: {numProcPerNode: 1}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              backoffLimit: 0
              template:
                metadata:
                  labels:
                    sidecar.istio.io/inject: "false"
                  annotations:
                    sidecar.istio.io/inject: "false"
                spec:
                  restartPolicy: Never
                  terminationGracePeriodSeconds: 1
                  securityContext:
                    runAsNonRoot: true
                    runAsUser: 1000
                    seccompProfile:
                      type: RuntimeDefault
                  volumes:
                    - name: files
                      configMap: {name: resumes-finish, optional: true}
                    - name: workdir
                      emptyDir: {}
                  containers:
                    - name: node
                      image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
                      workingDir: /workdir
                      volumeMounts:
                        - {name: files, mountPath: /files}
                        - {name: workdir, mountPath: /workdir}
                      resources:
                        requests: {cpu: 5m, memory: 16Mi}
                        limits: {cpu: 200m, memory: 64Mi}
                      securityContext:
                        allowPrivilegeEscalation: false
                        capabilities:
                          drop: [ALL]
