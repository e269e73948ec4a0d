# Its trials need the gate.
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: search
spec:
  resumePolicy: LongRunning # Keeps the Suggestion's pod, as `retain` keeps the trials'.
  maxTrialCount: 1
  parallelTrialCount: 1
  maxFailedTrialCount: 0
  objective:
    type: minimize
    objectiveMetricName: loss
  algorithm:
    algorithmName: random
  parameters:
    - name: lr
      parameterType: double
      feasibleSpace: {min: "0.005", max: "0.05"}
  trialTemplate:
    primaryContainerName: training
    retain: true
    trialParameters:
      - {name: lr, reference: lr}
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
                  - sh
                  - /gate/wait.sh
                  - python3
                  - /opt/pytorch-mnist/mnist.py
                  - --epochs=1
                  - --batch-size=32
                  - --lr=${trialParameters.lr}
                workingDir: /workdir
                env:
                  - {name: OMP_NUM_THREADS, value: "1"}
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
