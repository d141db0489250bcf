apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-node-agent
  namespace: moorage-node-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-node-agent
rules:
# RBAC cannot say "its own node": admission-policy.yaml does.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]
- apiGroups: [deckhouse.io]
  resources: [nodegroups]
  verbs: [list, watch]
# To keep still where the CRD is someone else's.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [nodegroups.deckhouse.io]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-node-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorage-node-agent}
subjects:
- {kind: ServiceAccount, name: moorage-node-agent, namespace: moorage-node-agent}
