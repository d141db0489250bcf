# Two teams share 12 spot cores, and research also has 4 cores on demand.
apiVersion: kueue.x-k8s.io/v1alpha2
kind: ResourceFlavor
metadata:
  name: spot
labels:
  karpenter.sh/capacity-type: spot
taints:
- {key: karpenter.sh/capacity-type, value: spot, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1alpha2
kind: ResourceFlavor
metadata:
  name: on-demand
labels:
  karpenter.sh/capacity-type: on-demand
---
apiVersion: kueue.x-k8s.io/v1alpha2
kind: ClusterQueue
metadata:
  name: research
spec:
  cohort: batch
  namespaceSelector: {}
  resources:
  - name: cpu
    flavors:
    - name: spot
      quota: {min: 4, max: 8}
    - name: on-demand
      quota: {min: 4}
---
apiVersion: kueue.x-k8s.io/v1alpha2
kind: ClusterQueue
metadata:
  name: reports
spec:
  cohort: batch
  namespaceSelector: {}
  resources:
  - name: cpu
    flavors:
    - name: spot
      quota: {min: 8}
---
apiVersion: kueue.x-k8s.io/v1alpha2
kind: LocalQueue
metadata:
  name: research
spec:
  clusterQueue: research
