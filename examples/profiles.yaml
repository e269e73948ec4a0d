format: 1
clusters:
  staging:
    connection: staging
    schedule: "30 2 * * *"
    keep: on_failure

  production:
    connection: production
    schedule: CRON_TZ=Europe/Berlin 0 4 * * 1-5
    scenarios: [katib_e2e, mpijob_lifecycle]
    params:
      katib_e2e: {resume_all: true}
    budgets:
      katib_e2e:
        "Experiment submit to finished *": {max: 3600}
    namespace: ml-checks
    registry_mirror: registry.example.com/mirror
    pull_secrets: [registry]
    service_account: ml-jobs
    node_selector: {pool: batch}
    tolerations:
      - {key: batch, operator: Exists, effect: NoSchedule}
    priority_class: low
    labels: {kueue.x-k8s.io/queue-name: nightly}
    annotations: {example.com/team: platform}
    package_index:
      url: https://packages.example.com/simple
      proxy: http://proxy.example.com:3128
