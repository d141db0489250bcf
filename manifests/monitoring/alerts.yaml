# A Prometheus rule file. docs/runbook.md has a section for each alert.
# After an edit, run `make generate`.
groups:
- name: moorage-server
  rules:
  - alert: MoorageDown
    expr: absent(moorage_ready == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No Moorage replica is ready.
      description: Pods that ask for Moorage by label are refused, and spot pods get no node.
  - alert: MoorageNoLeader
    expr: max(moorage_leader) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No Moorage replica leads.
      description: No Job is admitted, and no interrupted node is evacuated.
  - alert: MoorageRequestErrors
    expr: |
      sum by (route) (rate(moorage_requests_total{outcome=~"error|malformed|oversized"}[5m]))
        / sum by (route) (rate(moorage_requests_total[5m])) > 0.01
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: Moorage fails requests to a webhook or the extender.
      description: '{{ $value | humanizePercentage }} of the requests to {{ $labels.route }} fail.'
  - alert: MoorageWebhookUnreachable
    # The API server's own counts: a call that never arrives is in none of Moorage's.
    expr: |
      sum by (name) (
        rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]moorage[.]dev"}[5m])
        or
        rate(apiserver_admission_webhook_rejection_count{name=~".+[.]moorage[.]dev", error_type="calling_webhook_error"}[5m])
      ) > 0
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: The API server cannot call a Moorage webhook.
      description: Calls to {{ $labels.name }} fail or time out.
  - alert: MoorageCacheStale
    # A healthy watch is renewed every minute.
    expr: max by (instance) (moorage_cache_staleness_seconds) > 180
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: A Moorage replica decides on old facts.
      description: '{{ $labels.instance }} has not heard from a watch for {{ $value | humanizeDuration }}.'
  - alert: MoorageInvalidObjects
    expr: max by (kind) (moorage_cache_invalid_objects) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Moorage cannot read some stored objects.
      description: 'Unreadable objects of the kind {{ $labels.kind }}: {{ $value }}.'
  - alert: MoorageCertificateExpiring
    # Moorage renews its own with 30 days left.
    expr: min by (certificate) (moorage_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A webhook certificate has not been renewed.
      description: The {{ $labels.certificate }} certificate has less than 14 days left.
  - alert: MooragePaused
    expr: max(moorage_paused) == 1
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Moorage has been paused for an hour.
      description: No pod is steered to spot, and no interrupted node is evacuated.
- name: moorage-spot
  rules:
  - alert: MooragePodsPending
    expr: max by (namespace, spot_workload, component) (moorage_pending_pods) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Pods are Pending on Moorage's filter alone, so no autoscaler adds a node for them.
      description: 'Pending pods of {{ $labels.namespace }}/{{ $labels.spot_workload }}, component {{ $labels.component }}: {{ $value }}.'
  - alert: MoorageFloorUnmet
    expr: max by (namespace, spot_workload, component) (moorage_floor_unmet) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A component has fewer on-demand replicas than its minOnDemand.
      description: '{{ $labels.namespace }}/{{ $labels.spot_workload }}, component {{ $labels.component }}, is below its floor.'
  - alert: MoorageUnmutatedPods
    # Long enough for repair to move a Deployment that predates its SpotWorkload.
    expr: max by (namespace, spot_workload, component) (moorage_unmutated_pods) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Pods that a SpotWorkload covers missed its mutation.
      description: 'Unmutated pods of {{ $labels.namespace }}/{{ $labels.spot_workload }}, component {{ $labels.component }}: {{ $value }}.'
  - alert: MoorageCatalogStale
    # 0 is no catalog, or one without a date.
    expr: time() - max(moorage_catalog_imported_timestamp_seconds > 0) > 30 * 86400
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Moorage's prices and interruption rates are over 30 days old.
      description: Import current files with `moorage catalog import`.
  - alert: MoorageCatalogUnreadable
    expr: max(moorage_catalog_unreadable) == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The stored catalog is damaged.
      description: Running replicas use the last good one, and a new replica would have none.
