# Rank 1 crashes. Rank 0 would run for an hour, so the job fails only if that crash ends it.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: crashes
spec:
  runtimeRef: {kind: TrainingRuntime, name: nightrig-shell}
  trainer:
    image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
    numNodes: 2
    command:
      - sh
      - -ec
      - |
        if [ "$PET_NODE_RANK" = 1 ]; then
          echo "Rank $PET_NODE_RANK crashes on purpose." >&2
          exit 3
        fi
        trap 'exit 143' TERM
        sleep 3600 & wait
