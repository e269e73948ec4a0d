# Two pods that end at once, and stay to be seen. They run no MPI: only their admission matters here.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpijob-suffix
spec:
  runPolicy:
    cleanPodPolicy: None
    backoffLimit: 0
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template: &pod
        metadata:
          labels:
            nightrig.io/job: mpijob-suffix
            sidecar.istio.io/inject: "false"
          annotations:
            sidecar.istio.io/inject: "false"
        spec:
          terminationGracePeriodSeconds: 1
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: main
              image: busybox:1.37
              command: ["true"]
              resources:
                requests: {cpu: 10m, memory: 16Mi}
                limits: {cpu: 500m, memory: 64Mi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]
    Worker:
      replicas: 1
      restartPolicy: Never
      template: *pod
