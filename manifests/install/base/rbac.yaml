# What every server needs, whichever features are installed.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage
  namespace: moorage-system
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/managed-by: moorage
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/managed-by: moorage
rules:
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [namespaces, nodes, pods]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets]
  verbs: [get, list, watch]
# After an outage of the webhooks, an annotation ends their back-off.
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [patch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, patch]
# These kinds are read wherever they are served, also where the CRD is someone else's.
- apiGroups: [golem.spot-os.io]
  resources: [spotworkloads]
  verbs: [get, list, watch]
- apiGroups: [moorage.dev]
  resources: [spotpolicies]
  verbs: [get, list, watch]
- apiGroups: [kueue.x-k8s.io]
  resources: [clusterqueues, localqueues, resourceflavors, workloads]
  verbs: [get, list, watch]
- apiGroups: [node.k8s.appscode.com]
  resources: [nodetopologies]
  verbs: [get, list, watch]
- apiGroups: [deckhouse.io]
  resources: [nodegroups]
  verbs: [get, list, watch]
- apiGroups: [infrascheduler.bward.dev]
  resources: [infraschedulers, machinesetmanageds]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# To keep their caBundle.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [moorage]
  verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/managed-by: moorage
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorage}
subjects:
- {kind: ServiceAccount, name: moorage, namespace: moorage-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorage
  namespace: moorage-system
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/managed-by: moorage
rules:
# RBAC cannot narrow a create by name.
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
# The catalog and the pause.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [moorage-interruptions, moorage-settings]
  verbs: [patch]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [moorage-certs]
  verbs: [get, list, watch, patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [moorage, moorage-scheduler]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorage
  namespace: moorage-system
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/managed-by: moorage
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: moorage}
subjects:
- {kind: ServiceAccount, name: moorage, namespace: moorage-system}
