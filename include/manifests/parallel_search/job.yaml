# The workers of one search. nightrig.search sets the names, the image, the number of workers and the storage.
apiVersion: batch/v1
kind: Job
metadata:
  name: search
spec:
  completionMode: Indexed
  completions: 1
  parallelism: 1
  backoffLimitPerIndex: 2
  maxFailedIndexes: 0
  podFailurePolicy:
    rules:
      - action: Ignore # An eviction is not the worker's fault.
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      - action: Ignore # Nor is being deleted.
        onExitCodes: {operator: In, values: [143]}
      - action: FailJob # The image's versions, or the volume's permissions, would be as wrong the next time.
        onExitCodes: {operator: In, values: [3]}
  template:
    metadata:
      labels:
        sidecar.istio.io/inject: "false"
      annotations:
        sidecar.istio.io/inject: "false"
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              batch.kubernetes.io/job-name: search
      containers:
        - name: worker
          image: python:3.12-slim
          command: [python3, /search/code/nightrig_pod/start.py, /search/code/nightrig_pod/settings.json]
          env:
            - {name: HOME, value: /search/scratch}
            # For getpass.getuser(), which torch and others call: the UID has no entry in /etc/passwd.
            - {name: USER, value: nightrig}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # BLAS would start a thread for each of the node's cores, and be throttled.
            - name: OMP_NUM_THREADS
              valueFrom: {resourceFieldRef: {resource: limits.cpu}}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: code, mountPath: /search/code/nightrig_pod}
            - {name: scratch, mountPath: /search/scratch}
      volumes:
        - {name: code, configMap: {name: search}}
        - {name: scratch, emptyDir: {}}
