# The bundled kube-scheduler takes Kubernetes' own roles, which follow the cluster's version.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-scheduler
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/managed-by: moorage
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
- {kind: ServiceAccount, name: moorage, namespace: moorage-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-volume-scheduler
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/managed-by: moorage
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
- {kind: ServiceAccount, name: moorage, namespace: moorage-system}
