apiVersion: v1
kind: Namespace
metadata:
  name: moorage-system
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/managed-by: moorage
