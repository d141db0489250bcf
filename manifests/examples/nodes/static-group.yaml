# Its members are the nodes labelled node.deckhouse.io/group=database. The template needs only
# Moorage; the kubelet setting, and so the updates, need the node agent.
apiVersion: deckhouse.io/v1
kind: NodeGroup
metadata:
  name: database
spec:
  nodeType: Static
  nodeTemplate:
    labels:
      example.com/disk: nvme
    taints:
    - {key: example.com/dedicated, value: database, effect: NoSchedule}
  kubelet:
    maxPods: 40
  update:
    maxConcurrent: 25%
  disruptions:
    approvalMode: Automatic
    automatic:
      windows:
      - {from: "23:00", to: "2:00", days: [Tue, Sat]}
