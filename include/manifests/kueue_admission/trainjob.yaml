apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: trainjob-suffix
spec:
  runtimeRef: {name: runtime-suffix, kind: TrainingRuntime}
  trainer:
    numNodes: 2
