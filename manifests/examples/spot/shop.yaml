# A SpotWorkload covers the Deployments that have its components' names. They need no edit.
apiVersion: golem.spot-os.io/v1alpha1
kind: SpotWorkload
metadata:
  name: shop
spec:
  app: shop
  components:
    # Customers notice a lost replica: only types that are interrupted under 10% a month.
    web: {frequency: 1}
    # Any interruption is fine, so the cheapest cores win.
    thumbnails: {frequency: 4}
    # Needs a local disk, and more than its Deployment requests.
    search: {frequency: 2, storageType: nvme, vCPUs: 2, memory: 8}
    # No spot node of the sandbox has this bandwidth, so it falls back to on-demand.
    gateway: {network: 10}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 4
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 1, memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: thumbnails
spec:
  replicas: 2
  selector:
    matchLabels: {app: thumbnails}
  template:
    metadata:
      labels: {app: thumbnails}
    spec:
      containers:
      - name: thumbnails
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 2, memory: 4Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 1
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
      - name: search
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 1
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
      - name: gateway
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 1, memory: 1Gi}
