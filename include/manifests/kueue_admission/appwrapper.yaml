# Two pods that end at once.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: appwrapper-suffix
spec:
  components:
    - template:
        apiVersion: batch/v1
        kind: Job
        metadata:
          name: appwrapper-suffix
        spec:
          parallelism: 2
          completions: 2
          backoffLimit: 0
          template:
            metadata:
              labels:
                nightrig.io/job: appwrapper-suffix
                sidecar.istio.io/inject: "false"
              annotations:
                sidecar.istio.io/inject: "false"
            spec:
              restartPolicy: Never
              terminationGracePeriodSeconds: 1
              automountServiceAccountToken: false
              securityContext:
                runAsNonRoot: true
                runAsUser: 1000
                seccompProfile:
                  type: RuntimeDefault
              containers:
                - name: main
                  image: busybox:1.37
                  command: ["true"]
                  resources:
                    requests: {cpu: 10m, memory: 16Mi}
                    limits: {cpu: 500m, memory: 64Mi}
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities:
                      drop: [ALL]
