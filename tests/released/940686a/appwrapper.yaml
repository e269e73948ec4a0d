# Needs the ConfigMap mnist-mcad, made of the files in include/workloads/mnist.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: mnist
  annotations: # By default a crash is retried for six minutes, and then its Job and its log are deleted.
    workload.codeflare.dev.appwrapper/retryLimit: "0"
    workload.codeflare.dev.appwrapper/failureGracePeriodDuration: 0s
    workload.codeflare.dev.appwrapper/deletionOnFailureGracePeriodDuration: 10m
spec:
  components:
    - template:
        apiVersion: batch/v1
        kind: Job
        metadata:
          name: mnist
        spec:
          completions: 1
          parallelism: 1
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
                - name: test
                  configMap:
                    name: mnist-mcad
                - name: workdir
                  emptyDir: {}
              containers:
                - name: job
                  image: ghcr.io/kubeflow/katib/pytorch-mnist-cpu:v0.19.0
                  # The first pip only asks whether the image has everything. The second fetches what it lacks.
                  command:
                    - sh
                    - -ec
                    - |
                      python3 -m pip install --no-index --no-deps -r /test/requirements.txt >/dev/null 2>&1 ||
                        python3 -m pip install --user -r /test/requirements.txt
                      PATH="$PATH:/workdir/bin" exec torchrun /test/mnist.py
                  workingDir: /workdir
                  env:
                    - {name: EPOCHS, value: "5"}
                    - {name: PYTHONUSERBASE, value: /workdir}
                    - {name: PIP_DISABLE_PIP_VERSION_CHECK, value: "1"}
                    - {name: OMP_NUM_THREADS, value: "1"}
                    - {name: USER, value: job} # The image knows no user 1000, and torch asks for a name and a home.
                    - {name: HOME, value: /workdir}
                  volumeMounts:
                    - {name: test, mountPath: /test}
                    - {name: workdir, mountPath: /workdir}
                  resources:
                    requests: {cpu: 250m, memory: 512Mi}
                    limits: {cpu: "1", memory: 1G}
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities:
                      drop: [ALL]
