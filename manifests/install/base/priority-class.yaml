apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: moorage
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/managed-by: moorage
# The highest that is not reserved for Kubernetes. GKE keeps the reserved classes under a quota.
value: 1000000000
description: For Moorage's own pods, which others need in order to be created and scheduled.
