# For `promtool test rules`. Each alert has a time, or a series, at which it must stay quiet.
rule_files: [../../manifests/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
- name: one ready replica is enough, and none at all counts as down
  interval: 1m
  input_series:
  - {series: 'moorage_ready{instance="a"}', values: 0x10 stale}
  - {series: 'moorage_ready{instance="b"}', values: 1x5 0x4 stale}
  alert_rule_test:
  - {alertname: MoorageDown, eval_time: 7m}
  - &down
    alertname: MoorageDown
    eval_time: 9m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No Moorage replica is ready.
        description: Pods that ask for Moorage by label are refused, and spot pods get no node.
  - {<<: *down, eval_time: 30m}

- name: a handover is no alarm
  interval: 1m
  input_series:
  - {series: 'moorage_leader{instance="a"}', values: 1x2 0x20}
  - {series: 'moorage_leader{instance="b"}', values: 0x3 1x5 0x10}
  alert_rule_test:
  - {alertname: MoorageNoLeader, eval_time: 3m}
  - {alertname: MoorageNoLeader, eval_time: 9m}
  - alertname: MoorageNoLeader
    eval_time: 13m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No Moorage replica leads.
        description: No Job is admitted, and no interrupted node is evacuated.

- name: errors count by route, and a refusal is not one
  interval: 1m
  input_series:
  - {series: 'moorage_requests_total{route="/mutate/pods", outcome="error"}', values: 0+10x20}
  - {series: 'moorage_requests_total{route="/mutate/pods", outcome="patched"}', values: 0+90x20}
  - {series: 'moorage_requests_total{route="/filter", outcome="error"}', values: 0+1x20}
  - {series: 'moorage_requests_total{route="/filter", outcome="refused"}', values: 0+999x20}
  alert_rule_test:
  - {alertname: MoorageRequestErrors, eval_time: 5m}
  - alertname: MoorageRequestErrors
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: critical, route: /mutate/pods}
      exp_annotations:
        summary: Moorage fails requests to a webhook or the extender.
        description: 10% of the requests to /mutate/pods fail.

- name: only failed calls, and only to our webhooks
  interval: 1m
  input_series:
  - series: apiserver_admission_webhook_fail_open_count{name="other-pods.moorage.dev"}
    values: 0+5x20
  - series: apiserver_admission_webhook_fail_open_count{name="pods.example.com"}
    values: 0+5x20
  - series: apiserver_admission_webhook_rejection_count{name="jobs.moorage.dev", error_type="calling_webhook_error"}
    values: 0+5x20
  - series: apiserver_admission_webhook_rejection_count{name="labelled-pods.moorage.dev", error_type="no_error"}
    values: 0+5x20
  alert_rule_test:
  - alertname: MoorageWebhookUnreachable
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: critical, name: other-pods.moorage.dev}
      exp_annotations:
        summary: The API server cannot call a Moorage webhook.
        description: Calls to other-pods.moorage.dev fail or time out.
    - exp_labels: {severity: critical, name: jobs.moorage.dev}
      exp_annotations:
        summary: The API server cannot call a Moorage webhook.
        description: Calls to jobs.moorage.dev fail or time out.

- name: a quiet watch is not a stale one
  interval: 1m
  input_series:
  - {series: 'moorage_cache_staleness_seconds{instance="a", kind="Pod"}', values: 0+60x10}
  - {series: 'moorage_cache_staleness_seconds{instance="b", kind="Pod"}', values: 60x10}
  alert_rule_test:
  - alertname: MoorageCacheStale
    eval_time: 7m
    exp_alerts:
    - exp_labels: {severity: warning, instance: a}
      exp_annotations:
        summary: A Moorage replica decides on old facts.
        description: a has not heard from a watch for 7m 0s.

- name: replicas report an invalid object once between them
  interval: 1m
  input_series:
  - {series: 'moorage_cache_invalid_objects{instance="a", kind="Workload"}', values: 2x20}
  - {series: 'moorage_cache_invalid_objects{instance="b", kind="Workload"}', values: 2x20}
  - {series: 'moorage_cache_invalid_objects{instance="a", kind="Pod"}', values: 0x20}
  alert_rule_test:
  - alertname: MoorageInvalidObjects
    eval_time: 16m
    exp_alerts:
    - exp_labels: {severity: warning, kind: Workload}
      exp_annotations:
        summary: Moorage cannot read some stored objects.
        description: "Unreadable objects of the kind Workload: 2."

- name: 13 days left is late, and 29 is not
  interval: 1m
  input_series:
  - series: moorage_certificate_expiry_timestamp_seconds{certificate="serving"}
    values: 1123200x20
  - series: moorage_certificate_expiry_timestamp_seconds{certificate="ca"}
    values: 2505600x20
  alert_rule_test:
  - alertname: MoorageCertificateExpiring
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: warning, certificate: serving}
      exp_annotations:
        summary: A webhook certificate has not been renewed.
        description: The serving certificate has less than 14 days left.

- name: a pause that was forgotten
  interval: 1m
  input_series:
  - {series: moorage_paused, values: 1x70}
  alert_rule_test:
  - {alertname: MooragePaused, eval_time: 50m}
  - alertname: MooragePaused
    eval_time: 65m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Moorage has been paused for an hour.
        description: No pod is steered to spot, and no interrupted node is evacuated.

- name: a component's alerts outlast a change of leader
  interval: 1m
  input_series:
  - series: moorage_pending_pods{instance="a", namespace="ns", spot_workload="shop", component="web"}
    values: 3x5 stale
  - series: moorage_pending_pods{instance="b", namespace="ns", spot_workload="shop", component="web"}
    values: _x6 3x30
  - series: moorage_pending_pods{instance="b", namespace="ns", spot_workload="shop", component="db"}
    values: _x6 1x2 0x30
  - series: moorage_floor_unmet{namespace="ns", spot_workload="shop", component="web"}
    values: 1x40
  - series: moorage_unmutated_pods{namespace="ns", spot_workload="shop", component="web"}
    values: 4x40
  alert_rule_test:
  - alertname: MooragePodsPending
    eval_time: 11m
    exp_alerts:
    - exp_labels: &web {severity: warning, namespace: ns, spot_workload: shop, component: web}
      exp_annotations:
        summary: Pods are Pending on Moorage's filter alone, so no autoscaler adds a node for them.
        description: "Pending pods of ns/shop, component web: 3."
  - {alertname: MoorageFloorUnmet, eval_time: 14m}
  - alertname: MoorageFloorUnmet
    eval_time: 16m
    exp_alerts:
    - exp_labels: *web
      exp_annotations:
        summary: A component has fewer on-demand replicas than its minOnDemand.
        description: ns/shop, component web, is below its floor.
  - {alertname: MoorageUnmutatedPods, eval_time: 29m}
  - alertname: MoorageUnmutatedPods
    eval_time: 31m
    exp_alerts:
    - exp_labels: *web
      exp_annotations:
        summary: Pods that a SpotWorkload covers missed its mutation.
        description: "Unmutated pods of ns/shop, component web: 4."

- name: a damaged catalog
  interval: 1m
  input_series:
  - {series: moorage_catalog_unreadable, values: 0x15 1x15}
  alert_rule_test:
  - {alertname: MoorageCatalogUnreadable, eval_time: 15m}
  - alertname: MoorageCatalogUnreadable
    eval_time: 28m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: The stored catalog is damaged.
        description: Running replicas use the last good one, and a new replica would have none.
