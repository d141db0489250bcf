# A pod that names a ResourceFlavor gets its labels as node selector, and must tolerate its taints.
apiVersion: kueue.x-k8s.io/v1alpha2
kind: ResourceFlavor
metadata:
  name: gpu
labels:
  example.com/accelerator: gpu
taints:
- {key: example.com/accelerator, value: gpu, effect: NoSchedule}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: recommender
spec:
  replicas: 1
  selector:
    matchLabels: {app: recommender}
  template:
    metadata:
      labels: {app: recommender, moorage.dev/flavor: gpu}
    spec:
      tolerations:
      - {key: example.com/accelerator, value: gpu, effect: NoSchedule}
      containers:
      - name: recommender
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 2, memory: 8Gi}
