# Each pod prints what torchrun would read.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: ranks
spec:
  runtimeRef: {kind: TrainingRuntime, name: nightrig-shell}
  trainer:
    image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
    numNodes: 2
    command:
      - sh
      - -ec
      - |
        echo "rank=$PET_NODE_RANK nodes=$PET_NNODES master=$PET_MASTER_ADDR"
