apiVersion: v1
kind: Service
metadata:
  name: moorage
  namespace: moorage-system
  labels:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/managed-by: moorage
spec:
  selector:
    app.kubernetes.io/name: moorage
    app.kubernetes.io/component: server
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: metrics, port: 8080, targetPort: metrics}
