apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moorage
  namespace: moorage-system
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/managed-by: moorage
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: moorage
      app.kubernetes.io/component: server
