# It runs until the ConfigMap of finish.yaml exists, which is created while the job is suspended.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: resumes
spec:
  runtimeRef: {kind: TrainingRuntime, name: nightrig-shell}
  trainer:
    image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
    numNodes: 2
    command:
      - sh
      - -ec
      - |
        trap 'exit 143' TERM
        until [ -e /files/finish ]; do sleep 1 & wait; done
