# For the Prometheus Operator and Grafana's dashboard sidecar. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: moorage-system
resources:
- service-monitor.yaml
- prometheus-rule.yaml
configMapGenerator:
- name: moorage-dashboard
  files: [moorage.json=dashboard.json]
  options:
    disableNameSuffixHash: true
    labels: {grafana_dashboard: "1"}
