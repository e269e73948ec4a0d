# Gets job.yaml as its component.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: wrapper
  annotations: # By default a failure is retried for minutes, and then its Job and its log are deleted.
    workload.codeflare.dev.appwrapper/retryLimit: "0"
    workload.codeflare.dev.appwrapper/failureGracePeriodDuration: 0s
    workload.codeflare.dev.appwrapper/deletionOnFailureGracePeriodDuration: 10m
spec:
  components: []
