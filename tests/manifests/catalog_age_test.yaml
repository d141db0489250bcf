# For `promtool test rules`. Apart from the rest, as a month passes only in long steps.
rule_files: [../../manifests/monitoring/alerts.yaml]
evaluation_interval: 1d
tests:
- name: a catalog goes stale after 30 days
  interval: 1d
  input_series:
  - {series: moorage_catalog_imported_timestamp_seconds, values: 1x40}
  alert_rule_test:
  - {alertname: MoorageCatalogStale, eval_time: 29d}
  - alertname: MoorageCatalogStale
    eval_time: 33d
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Moorage's prices and interruption rates are over 30 days old.
        description: Import current files with `moorage catalog import`.

- name: no catalog is not an old one
  interval: 1d
  input_series:
  - {series: moorage_catalog_imported_timestamp_seconds, values: 0x40}
  alert_rule_test:
  - {alertname: MoorageCatalogStale, eval_time: 33d}
