# Alert rules for nightrig's metrics. docs/measurements.md says how to scrape them.
groups:
  - name: nightrig
    rules:
      # A day and two hours. Raise it if no scenario runs daily.
      # absent() covers a failed scrape, an expired token and an empty history.
      - alert: NightrigNothingHasRun
        expr: >-
          time() - max by (job, instance) (nightrig_scenario_last_run_timestamp_seconds) > 26 * 3600
          or absent(nightrig_scenario_last_run_timestamp_seconds)
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: No scenario has run for over a day, or nightrig's metrics are missing.

      - alert: NightrigScenarioOverdue
        expr: nightrig_scenario_overdue == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A scheduled run of {{ $labels.scenario }} did not come."

      # One alert for each check, so that a new failure is not hidden behind an old one.
      - alert: NightrigCheckFailing
        expr: nightrig_check_state{state=~"failed|error"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.scenario }}: check {{ $labels.check }}{{ with $labels.subject }} [{{ . }}]{{ end }} is failing."

      - alert: NightrigScenarioRed
        expr: >-
          nightrig_scenario_state{state="red"} == 1
          unless on (job, instance, scenario) (
            nightrig_check_state{state=~"failed|error"}
            unless on (job, instance, scenario) nightrig_scenario_red_outside_checks == 1
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.scenario }} is red outside its checks, as when its preflight or cleanup fails."

      - alert: NightrigScenarioUnknown
        expr: >-
          nightrig_scenario_state{state="unknown"} == 1
          unless on (job, instance, scenario) nightrig_scenario_overdue == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.scenario }} is neither red nor green. The overview says why."

      - alert: NightrigNotice
        expr: nightrig_scenario_notice{kind=~"future|stale|unreadable|warning"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.scenario }} has a notice of the kind {{ $labels.kind }}. The overview has its text."

      - alert: NightrigSlowdown
        expr: nightrig_measurement_slowdown == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.scenario }}: {{ $labels.name }}{{ with $labels.subject }} [{{ . }}]{{ end }} is worse than usual.{{ with $labels.caveat }} {{ . }}{{ end }}"
