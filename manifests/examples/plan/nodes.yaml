# The nodes that the shop runs on today, cut down from `kubectl get nodes -o yaml`.
apiVersion: v1
kind: NodeList
items:
- metadata:
    name: node-1
    labels: {node.kubernetes.io/instance-type: demo.large, topology.kubernetes.io/zone: demo-1a}
- metadata:
    name: node-2
    labels: {node.kubernetes.io/instance-type: demo.large, topology.kubernetes.io/zone: demo-1b}
- metadata:
    name: node-3
    labels: {node.kubernetes.io/instance-type: demo.large, topology.kubernetes.io/zone: demo-1a}
- metadata:
    name: node-4
    labels: {node.kubernetes.io/instance-type: demo.large, topology.kubernetes.io/zone: demo-1b}
- metadata:
    name: node-5
    labels: {node.kubernetes.io/instance-type: demo.large, topology.kubernetes.io/zone: demo-1a}
- metadata:
    name: node-6
    labels: {node.kubernetes.io/instance-type: demo.large, topology.kubernetes.io/zone: demo-1b}
- metadata:
    name: node-7
    labels: {node.kubernetes.io/instance-type: demo.large, topology.kubernetes.io/zone: demo-1a}
- metadata:
    name: node-8
    labels: {node.kubernetes.io/instance-type: demo.large, topology.kubernetes.io/zone: demo-1b}
