# Its runtime is that of runtime.yaml, with the files of include/workloads/mnist in /files.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: mnist-ddp
spec:
  runtimeRef: {kind: TrainingRuntime, name: nightrig-mnist}
  trainer:
    image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
    numNodes: 2
    command:
      - sh
      - -ec
      - |
        python3 /files/install.py /workdir/packages
        export PYTHONPATH="/workdir/packages${PYTHONPATH:+:$PYTHONPATH}"
        exec python3 /files/ddp.py
    env:
      - {name: EPOCHS, value: "3"}
      - {name: PIP_DISABLE_PIP_VERSION_CHECK, value: "1"}
      - {name: OMP_NUM_THREADS, value: "1"}
      - {name: USER, value: job} # The image knows no user 1000, and torch asks for a name and a home.
      - {name: HOME, value: /workdir}
    resourcesPerNode:
      requests: {cpu: 50m, memory: 384Mi}
      limits: {cpu: "1", memory: 1Gi}
