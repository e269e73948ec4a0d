# For `promtool test rules`. Its clock starts at 0.
rule_files: [../../include/prometheus/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: no metrics at all
    interval: 5m
    alert_rule_test:
      - {eval_time: 10m, alertname: NightrigNothingHasRun}
      - eval_time: 20m
        alertname: NightrigNothingHasRun
        exp_alerts: &nothing
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No scenario has run for over a day, or nightrig's metrics are missing."}

  - name: the runs stop
    interval: 5m
    input_series:
      - {series: 'nightrig_scenario_last_run_timestamp_seconds{scenario="a"}', values: 0+0x400}
      - {series: 'nightrig_scenario_last_run_timestamp_seconds{scenario="b"}', values: 7200+0x400}
    alert_rule_test:
      - {eval_time: 27h, alertname: NightrigNothingHasRun}
      - {eval_time: 29h, alertname: NightrigNothingHasRun, exp_alerts: *nothing}

  - name: the scrapes stop
    interval: 5m
    input_series:
      - {series: 'nightrig_scenario_last_run_timestamp_seconds{scenario="a"}', values: 0+0x12 stale}
    alert_rule_test:
      - {eval_time: 1h, alertname: NightrigNothingHasRun}
      - {eval_time: 90m, alertname: NightrigNothingHasRun, exp_alerts: *nothing}

  - name: an old failing check hides no outage outside the checks
    interval: 5m
    input_series:
      - {series: 'nightrig_scenario_state{scenario="a",state="red"}', values: 1+0x9}
      - {series: 'nightrig_check_state{scenario="a",check="K3",state="failed"}', values: 1+0x9}
      - {series: 'nightrig_scenario_red_outside_checks{scenario="a"}', values: 0 0 0 1+0x6}
      - {series: 'nightrig_scenario_notice{scenario="a",kind="future"}', values: 1+0x9}
    alert_rule_test:
      - {eval_time: 10m, alertname: NightrigScenarioRed}
      - eval_time: 30m
        alertname: NightrigScenarioRed
        exp_alerts:
          - exp_labels: {severity: critical, scenario: a, state: red}
            exp_annotations: {summary: "a is red outside its checks, as when its preflight or cleanup fails."}
      - eval_time: 30m
        alertname: NightrigNotice
        exp_alerts:
          - exp_labels: {severity: warning, scenario: a, kind: future}
            exp_annotations: {summary: a has a notice of the kind future. The overview has its text.}

  - name: each trouble has one alert, and a known failure has none
    interval: 5m
    input_series:
      - {series: 'nightrig_scenario_state{scenario="a",state="red"}', values: 1+0x9}
      - {series: 'nightrig_check_state{scenario="a",check="K3",subject="x",state="failed"}', values: 1+0x9}
      - {series: 'nightrig_check_state{scenario="a",check="K4",state="known_failure"}', values: 1+0x9}
      - {series: 'nightrig_check_state{scenario="a",check="K5",state="passed"}', values: 1+0x9}
      - {series: 'nightrig_scenario_state{scenario="b",state="red"}', values: 1+0x9}
      - {series: 'nightrig_scenario_state{scenario="c",state="unknown"}', values: 1+0x9}
      - {series: 'nightrig_scenario_overdue{scenario="c"}', values: 1+0x9}
      - {series: 'nightrig_scenario_state{scenario="d",state="unknown"}', values: 1+0x9}
      - {series: 'nightrig_scenario_overdue{scenario="d"}', values: 0+0x9}
      - {series: 'nightrig_measurement_slowdown{scenario="a",name="job",caveat="Why."}', values: 1+0x9}
      - {series: 'nightrig_measurement_slowdown{scenario="a",name="other"}', values: 0+0x9}
    alert_rule_test:
      - eval_time: 30m
        alertname: NightrigCheckFailing
        exp_alerts:
          - exp_labels: {severity: critical, scenario: a, check: K3, subject: x, state: failed}
            exp_annotations: {summary: "a: check K3 [x] is failing."}
      - eval_time: 30m
        alertname: NightrigScenarioRed
        exp_alerts:
          - exp_labels: {severity: critical, scenario: b, state: red}
            exp_annotations: {summary: "b is red outside its checks, as when its preflight or cleanup fails."}
      - eval_time: 30m
        alertname: NightrigScenarioOverdue
        exp_alerts:
          - exp_labels: {severity: warning, scenario: c}
            exp_annotations: {summary: A scheduled run of c did not come.}
      - eval_time: 30m
        alertname: NightrigScenarioUnknown
        exp_alerts:
          - exp_labels: {severity: warning, scenario: d, state: unknown}
            exp_annotations: {summary: d is neither red nor green. The overview says why.}
      - eval_time: 30m
        alertname: NightrigSlowdown
        exp_alerts:
          - exp_labels: {severity: warning, scenario: a, name: job, caveat: Why.}
            exp_annotations: {summary: "a: job is worse than usual. Why."}
