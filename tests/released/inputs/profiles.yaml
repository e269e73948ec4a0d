format: 1
x-shared: &shared {keep: on_failure, timeout: 600}
clusters:
  default: {scenarios: [janitor]}
  staging:
    <<: *shared
    connection: staging
    schedule: off
    namespace_labels: {pod-security.kubernetes.io/enforce: restricted}
    registry_mirror: {docker.io: registry.example.com/hub, "*": registry.example.com/rest}
    pull_secrets: registry
  production:
    connection: production
    schedule: CRON_TZ=Europe/Berlin 0 4 * * 1-5
    scenarios: [katib_e2e, mpijob_lifecycle]
    own_scenarios: [web_scales]
    params:
      katib_e2e: {resume_all: true}
    namespace: ml-checks
    registry_mirror: registry.example.com/mirror
    images: {python: registry.example.com/python}
    pull_secrets: [registry]
    service_account: ml-jobs
    node_selector: {pool: batch}
    tolerations:
      - {key: batch, operator: Equal, value: nightly, effect: NoExecute, tolerationSeconds: 60}
    priority_class: low
    labels: {kueue.x-k8s.io/queue-name: nightly}
    annotations: {example.com/team: platform}
    env: {TZ: UTC}
    package_index: {url: "https://packages.example.com/simple", proxy: "http://proxy.example.com:3128", secret: pip}
