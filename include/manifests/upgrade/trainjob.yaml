# Its pods need the gate.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: torch
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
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
                  containers:
                    - name: node
                      image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
                      env:
                        - {name: OMP_NUM_THREADS, value: "1"}
                        - {name: USER, value: job} # The image knows no user 1000, and torch asks for a name and a home.
                        - {name: HOME, value: /tmp}
                      resources:
                        requests: {cpu: 50m, memory: 256Mi}
                        limits: {cpu: "1", memory: 1Gi}
                      securityContext:
                        allowPrivilegeEscalation: false
                        capabilities:
                          drop: [ALL]
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: sum
spec:
  runtimeRef: {name: torch, kind: TrainingRuntime}
  trainer:
    numNodes: 2
    numProcPerNode: 1
    command:
      - sh
      - -ec
      - |
        cat >/tmp/sum.py <<END
        import subprocess, torch, torch.distributed as dist
        dist.init_process_group("gloo")
        total = torch.tensor([dist.get_rank() + 1.0])
        dist.all_reduce(total)
        subprocess.run(["sh", "/gate/wait.sh", "true"], check=True)
        dist.all_reduce(total)
        dist.destroy_process_group()
        assert total.item() == 6, total
        END
        exec python3 -m torch.distributed.run /tmp/sum.py
