# A probe of gpu_nodes, which sets its name, its node, its image, its GPUs and its arguments.
apiVersion: v1
kind: Pod
metadata:
  name: gpu-probe
  labels:
    sidecar.istio.io/inject: "false"
  annotations:
    sidecar.istio.io/inject: "false"
    nightrig.io/outside-queue: "true" # Kueue might preempt a workload to admit it.
spec:
  restartPolicy: Never
  preemptionPolicy: Never # The API server refuses the pod unless its priority class says the same.
  terminationGracePeriodSeconds: 0 # Otherwise a pod on a dead node could not be removed.
  automountServiceAccountToken: false
  enableServiceLinks: false
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    - {key: sku, operator: Equal, value: gpu, effect: NoSchedule} # As in AKS's guides.
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: probe
      image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
      command: [python3, /probe/probe.py]
      # NVIDIA_VISIBLE_DEVICES stays as the image sets it, since a runtime that obeys it is what N3 looks for.
      env:
        - {name: HOME, value: /tmp}
        - {name: USER, value: probe} # The user has no name in the image, and PyTorch asks for one.
        - {name: OMP_NUM_THREADS, value: "1"}
        - {name: NCCL_DEBUG, value: WARN}
        # These allocations need NUMA calls that seccomp can deny, and NCCL before 2.26.5 does not fall back.
        - {name: NCCL_CUMEM_HOST_ENABLE, value: "0"}
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {cpu: "2", memory: 4Gi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - {name: program, mountPath: /probe, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        - {name: shm, mountPath: /dev/shm} # NCCL may need more than the runtime's 64 MB.
  volumes:
    - name: program
      configMap: {name: gpu-probe}
    - name: tmp
      emptyDir: {}
    - name: shm
      emptyDir: {medium: Memory, sizeLimit: 1Gi}
