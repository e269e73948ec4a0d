# One search under each resume policy. A run gives them a suffix, and cuts their budgets as it does for any Experiment.
apiVersion: v1
kind: List
items:
  - apiVersion: kubeflow.org/v1beta1
    kind: Experiment
    metadata:
      name: random
    spec:
      resumePolicy: Never
      maxTrialCount: 3
      parallelTrialCount: 2
      objective: &objective
        type: minimize
        objectiveMetricName: loss
      algorithm:
        algorithmName: random
      parameters: &parameters
        - name: lr
          parameterType: double
          feasibleSpace: {min: "0.005", max: "0.05"}
        - name: momentum
          parameterType: double
          feasibleSpace: {min: "0.3", max: "0.9"}
      trialTemplate: &trial
        primaryContainerName: training
        retain: true
        trialParameters:
          - {name: lr, reference: lr}
          - {name: momentum, reference: momentum}
        trialSpec:
          apiVersion: batch/v1
          kind: Job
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
                  - name: workdir
                    emptyDir: {}
                containers:
                  - name: training
                    image: ghcr.io/kubeflow/katib/pytorch-mnist-cpu:v0.19.0
                    command:
                      - python3
                      - /opt/pytorch-mnist/mnist.py
                      - --epochs=1
                      - --batch-size=32
                      - --lr=${trialParameters.lr}
                      - --momentum=${trialParameters.momentum}
                    workingDir: /workdir
                    env:
                      - {name: OMP_NUM_THREADS, value: "1"} # Or torch starts a thread for each core of the node.
                      - {name: USER, value: trial} # The image knows no user 1000, and torch asks for a name and a home.
                      - {name: HOME, value: /workdir}
                    volumeMounts:
                      - {name: workdir, mountPath: /workdir}
                    resources:
                      requests: {cpu: 50m, memory: 256Mi}
                      limits: {cpu: "1", memory: 1Gi}
                    securityContext:
                      allowPrivilegeEscalation: false
                      capabilities:
                        drop: [ALL]
  - apiVersion: kubeflow.org/v1beta1
    kind: Experiment
    metadata:
      name: long-running-resume
    spec:
      resumePolicy: LongRunning
      maxTrialCount: 2
      parallelTrialCount: 1
      objective: *objective
      algorithm:
        algorithmName: random
      parameters: *parameters
      trialTemplate: *trial
  - apiVersion: kubeflow.org/v1beta1
    kind: Experiment
    metadata:
      name: from-volume-resume
    spec:
      resumePolicy: FromVolume
      maxTrialCount: 2
      parallelTrialCount: 1
      objective: *objective
      algorithm:
        algorithmName: random
      parameters: *parameters
      trialTemplate: *trial
