# Two trials, of which Katib must stop the second. It needs no luck: a trial does badly exactly when Katib has given it
# a rule, which is once the first has succeeded. The rule is then that trial's loss, whichever service computes it.
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: early-stopping
spec:
  maxTrialCount: 2
  parallelTrialCount: 1
  objective:
    type: minimize
    objectiveMetricName: loss
    additionalMetricNames: [step]
  algorithm:
    algorithmName: random
  earlyStopping:
    algorithmName: medianstop
    algorithmSettings:
      - {name: min_trials_required, value: "1"}
      - {name: start_step, value: "2"}
  parameters:
    - name: loss
      parameterType: double
      feasibleSpace: {min: "0.1", max: "0.4"}
  trialTemplate:
    primaryContainerName: training
    retain: true # Or Katib deletes a stopped trial's Job before it has read the metrics.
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
                # - The collector fails a trial that ends before it looks, so the trial waits until it follows the log.
                # - It stops the shell's only child, hence the parentheses.
                # - It exits a second after the trial, whether or not it has stored the metrics, hence the slow exit.
                # - The termination message shows how far the trial really got.
                command:
                  - sh
                  - -c
                  - |-
                    (
                      for try in `seq 240`; do ls -l /proc/[0-9]*/fd 2>&- | grep -q inotify && break; sleep 0.5; done
                      loss=${trialParameters.loss} steps=2
                      grep -qs 'stop[-]rule' /proc/[0-9]*/cmdline && loss=5 steps=60
                      trap 'sleep 1; exit 143' TERM
                      for step in `seq $steps`; do
                        echo "step $step of $steps" >/dev/termination-log
                        echo "step=$step loss=$loss"
                        sleep 0.5
                      done
                    )
                resources:
                  requests: {cpu: 10m, memory: 16Mi}
                  limits: {cpu: 200m, memory: 64Mi}
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop: [ALL]
