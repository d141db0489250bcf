# Not Moorage's own namespace, which admits no privileged pod.
apiVersion: v1
kind: Namespace
metadata:
  name: moorage-node-agent
  labels:
    pod-security.kubernetes.io/enforce: privileged
