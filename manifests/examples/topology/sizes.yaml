# A pod that names a NodeTopology goes to the cheapest group that holds its requests.
# The costs are made up: 730 hours at the prices of the example catalog.
apiVersion: node.k8s.appscode.com/v1alpha1
kind: NodeTopology
metadata:
  name: sizes
spec:
  topologyKey: node.kubernetes.io/instance-type
  nodeGroups:
  - topologyValue: demo.small
    allocatable: {cpu: 2, memory: 8Gi}
    cost: {unit: USD, price: "73"}
  - topologyValue: demo.medium
    allocatable: {cpu: 4, memory: 16Gi}
    cost: {unit: USD, price: "146"}
  - topologyValue: demo.large
    allocatable: {cpu: 8, memory: 32Gi}
    cost: {unit: USD, price: "292"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sessions
spec:
  replicas: 1
  selector:
    matchLabels: {app: sessions}
  template:
    metadata:
      labels: {app: sessions, moorage.dev/topology: sizes}
    spec:
      containers:
      - name: sessions
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 1, memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 1
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders, moorage.dev/topology: sizes}
    spec:
      containers:
      - name: orders
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 2, memory: 24Gi}
