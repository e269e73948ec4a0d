# An MPIJob whose pods are never scheduled. With no kubelet to speak for them, the scenario can set their phases.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: gated
spec:
  slotsPerWorker: 1
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 0
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template: &gated
        metadata:
          labels:
            sidecar.istio.io/inject: "false"
          annotations:
            sidecar.istio.io/inject: "false"
        spec:
          schedulingGates:
            - name: nightrig.io/driven-by-the-scenario
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: mpi
              image: mpioperator/mpi-pi:v0.8.2-openmpi
              resources:
                requests: {cpu: 10m, memory: 16Mi}
                limits: {cpu: 100m, memory: 64Mi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]
    Worker:
      replicas: 2
      template: *gated
