# Needs OpenShift, which makes one infra node in each of up to three zones that have workers.
apiVersion: infrascheduler.bward.dev/v1alpha1
kind: MachineSetManaged
metadata:
  name: infra
  namespace: moorage-system
spec:
  replicas: 1
---
apiVersion: infrascheduler.bward.dev/v1alpha1
kind: InfraScheduler
metadata:
  name: infra
  namespace: moorage-system
spec:
  managed: true
