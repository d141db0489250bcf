apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: moorage
  namespace: moorage-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: moorage
  endpoints:
  - port: metrics
    interval: 30s
    # The label `namespace` names a SpotWorkload's, which the target's would otherwise displace.
    honorLabels: true
