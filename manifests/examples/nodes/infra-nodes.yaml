# Reserves two nodes for the pods of namespaces labelled moorage.dev/infra=true.
apiVersion: infrascheduler.bward.dev/v1alpha1
kind: InfraScheduler
metadata:
  name: edge
  namespace: moorage-system
spec:
  nodes: edge-1, edge-2
  method: taints
  isolate: true
