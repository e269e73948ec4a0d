# A Job whose pods run for as long as duration.yaml says, and end at once when they are deleted.
apiVersion: batch/v1
kind: Job
metadata:
  name: job-suffix
spec:
  parallelism: 1
  completions: 1
  backoffLimit: 0
  template:
    metadata:
      labels:
        nightrig.io/job: job-suffix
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
          command: [sh, -c, 'trap "exit 143" TERM; sleep "$RUN_SECONDS" & wait $!']
          envFrom:
            - configMapRef: {name: duration-suffix}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {cpu: 500m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
