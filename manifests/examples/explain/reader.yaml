# All that `moorage explain`, `report`, `plan` and `doctor` read, but for Moorage's own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-reader
rules:
- apiGroups: [""]
  resources: [pods, nodes, namespaces, events, limitranges, persistentvolumeclaims, persistentvolumes]
  verbs: [get, list]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-status]
  verbs: [list]
- apiGroups: ["", policy]
  resources: [services, poddisruptionbudgets]
  verbs: [list]
- apiGroups: [karpenter.sh]
  resources: [nodepools]
  verbs: [list]
- apiGroups: [apps, batch, autoscaling]
  resources:
    [deployments, statefulsets, daemonsets, replicasets, jobs, cronjobs, horizontalpodautoscalers]
  verbs: [get, list]
- apiGroups: [apiextensions.k8s.io, node.k8s.io, scheduling.k8s.io]
  resources: [customresourcedefinitions, runtimeclasses, priorityclasses]
  verbs: [list]
- apiGroups: [golem.spot-os.io, kueue.x-k8s.io, node.k8s.appscode.com, infrascheduler.bward.dev]
  resources: ["*"]
  verbs: [get, list]
- apiGroups: [moorage.dev, argoproj.io, jobset.x-k8s.io]
  resources: [spotpolicies, rollouts, jobsets]
  verbs: [get, list]
- apiGroups: [admissionregistration.k8s.io, coordination.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations, leases]
  resourceNames: [moorage, moorage-scheduler]
  verbs: [get]
---
# The catalog and the server's settings.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorage-reader
  namespace: moorage-system
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list]
