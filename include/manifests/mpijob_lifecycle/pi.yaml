# A real MPI computation: two ranks, one on each worker, estimate pi.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: pi
  annotations:
    nightrig.io/skip-without-scc: "true" # On OpenShift, not applicable unless its pods may run as the image's user.
spec:
  slotsPerWorker: 1
  sshAuthMountPath: /home/mpiuser/.ssh
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 0
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        metadata:
          labels:
            sidecar.istio.io/inject: "false"
          annotations:
            sidecar.istio.io/inject: "false"
        spec:
          terminationGracePeriodSeconds: 1
          securityContext:
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: launcher
              image: mpioperator/mpi-pi:v0.8.2-openmpi
              # The launcher can start before the workers' names resolve, and ssh does not retry an unknown name.
              # It waits without a limit of its own, since a worker's node may still be pulling the image.
              # Without --hostfile, Open MPI 5 would run every rank on the launcher.
              command:
                - bash
                - -c
                - |
                  while read -r host _; do
                    echo "Waiting for $host to open its ssh port"
                    until (: <"/dev/tcp/$host/2222") 2>/dev/null; do
                      sleep 0.2
                    done
                  done </etc/mpi/hostfile
                  exec mpirun --hostfile /etc/mpi/hostfile -n 2 /home/mpiuser/pi
              resources:
                requests: {cpu: 50m, memory: 64Mi}
                limits: {cpu: "1", memory: 512Mi}
              securityContext:
                runAsUser: 1000 # The program is in this user's home, and ssh needs its name.
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]
    Worker:
      replicas: 2
      template:
        metadata:
          labels:
            sidecar.istio.io/inject: "false"
          annotations:
            sidecar.istio.io/inject: "false"
        spec:
          terminationGracePeriodSeconds: 1
          securityContext:
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: worker
              image: mpioperator/mpi-pi:v0.8.2-openmpi
              command: [/usr/sbin/sshd, -De, -f, /home/mpiuser/.sshd_config]
              resources:
                requests: {cpu: 50m, memory: 64Mi}
                limits: {cpu: "1", memory: 512Mi}
              securityContext:
                runAsUser: 1000 # The program is in this user's home, and ssh needs its name.
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]
                  add: [NET_BIND_SERVICE] # The image's sshd has this file capability and cannot start without it.
