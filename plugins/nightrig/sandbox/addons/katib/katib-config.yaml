# Only what works in the sandbox, so that Katib's admission refuses the rest at once.
apiVersion: config.kubeflow.org/v1beta1
kind: KatibConfig
init:
  certGenerator:
    enable: true
  controller:
    webhookPort: 8443
    injectSecurityContext: true # Or Pod Security `restricted` refuses the metrics collector.
    trialResources:
      - Job.v1.batch
runtime:
  metricsCollectors:
    - kind: StdOut
      image: ghcr.io/kubeflow/katib/file-metrics-collector:${tag}
    - kind: File
      image: ghcr.io/kubeflow/katib/file-metrics-collector:${tag}
  suggestions:
    - algorithmName: random
      image: localhost/nightrig/suggestion-optuna:1
      resources: &room
        requests: {cpu: 10m, memory: 64Mi}
        limits: {cpu: "1", memory: 512Mi}
      # The default probe holds the first trial back for over ten seconds.
      readinessProbe: &prompt
        grpc: {port: 6789, service: manager.v1beta1.Suggestion}
        periodSeconds: 1
        timeoutSeconds: 5
      securityContext: &restricted
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
    - algorithmName: tpe
      image: localhost/nightrig/suggestion-optuna:1
      resources: *room
      readinessProbe: *prompt
      securityContext: *restricted
    - algorithmName: multivariate-tpe
      image: localhost/nightrig/suggestion-optuna:1
      resources: *room
      readinessProbe: *prompt
      securityContext: *restricted
    - algorithmName: grid
      image: localhost/nightrig/suggestion-optuna:1
      resources: *room
      readinessProbe: *prompt
      securityContext: *restricted
    - algorithmName: bayesianoptimization
      image: localhost/nightrig/suggestion-optuna:1
      resources: *room
      readinessProbe: *prompt
      securityContext: *restricted
    - algorithmName: hyperband
      image: localhost/nightrig/suggestion-optuna:1
      resources: *room
      readinessProbe: *prompt
      securityContext: *restricted
    - algorithmName: cmaes
      image: ghcr.io/kubeflow/katib/suggestion-goptuna:${tag}
      readinessProbe: *prompt
      securityContext: *restricted
    - algorithmName: sobol
      image: ghcr.io/kubeflow/katib/suggestion-goptuna:${tag}
      readinessProbe: *prompt
      securityContext: *restricted
  earlyStoppings:
    - algorithmName: medianstop
      image: localhost/nightrig/earlystopping-medianstop:1
      resources: *room
