# A trial reports its parameter as its loss, so the first one meets the goal.
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: goal
spec:
  maxTrialCount: 2
  parallelTrialCount: 1
  objective:
    type: minimize
    objectiveMetricName: loss
    goal: 0.5
  algorithm:
    algorithmName: random
  parameters:
    - name: loss
      parameterType: double
      feasibleSpace: {min: "0.1", max: "0.4"}
  trialTemplate:
    primaryContainerName: training
    retain: true
    trialParameters:
      - {name: loss, reference: loss}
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
            containers:
              - name: training
                image: ghcr.io/kubeflow/katib/pytorch-mnist-cpu:v0.19.0 # The nodes have it from the other trials.
                # The collector fails a trial that ends before it looks, so the trial waits until it follows the log.
                command:
                  - sh
                  - -c
                  - |-
                    (
                      for try in `seq 240`; do ls -l /proc/[0-9]*/fd 2>&- | grep -q inotify && break; sleep 0.5; done
                      echo loss=${trialParameters.loss}
                      sleep 1
                    )
                resources:
                  requests: {cpu: 10m, memory: 16Mi}
                  limits: {cpu: 200m, memory: 64Mi}
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop: [ALL]
