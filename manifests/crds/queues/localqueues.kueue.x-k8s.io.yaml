# Generated from moorage/apis by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localqueues.kueue.x-k8s.io
  labels:
    app.kubernetes.io/managed-by: moorage
spec:
  group: kueue.x-k8s.io
  names:
    kind: LocalQueue
    listKind: LocalQueueList
    plural: localqueues
    singular: localqueue
    shortNames:
    - queue
    - queues
    - lq
  scope: Namespaced
  versions:
  - name: v1alpha2
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: ClusterQueue
      type: string
      jsonPath: .spec.clusterQueue
    - name: Pending
      type: integer
      jsonPath: .status.pendingWorkloads
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The queue that a namespace's Jobs are submitted to. It points to a ClusterQueue.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            properties:
              clusterQueue:
                description: The ClusterQueue whose quota is used. Required and immutable.
                type: string
              stopPolicy:
                description: Hold admits no Workload. HoldAndDrain also evicts the admitted ones.
                enum:
                - None
                - Hold
                - HoldAndDrain
                type: string
                default: None
          status:
            type: object
            properties:
              pendingWorkloads:
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                description: The number of Workloads that wait in this queue.
                nullable: true
