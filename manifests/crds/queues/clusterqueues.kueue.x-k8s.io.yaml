# Generated from moorage/apis by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterqueues.kueue.x-k8s.io
  labels:
    app.kubernetes.io/managed-by: moorage
spec:
  group: kueue.x-k8s.io
  names:
    kind: ClusterQueue
    listKind: ClusterQueueList
    plural: clusterqueues
    singular: clusterqueue
    shortNames:
    - cq
  scope: Cluster
  versions:
  - name: v1alpha2
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Cohort
      type: string
      jsonPath: .spec.cohort
    - name: Strategy
      type: string
      jsonPath: .spec.queueingStrategy
    - name: Active
      type: string
      jsonPath: .status.conditions[?(@.type=="Active")].status
    - name: Pending
      type: integer
      jsonPath: .status.pendingWorkloads
    - name: Admitted
      type: integer
      jsonPath: .status.admittedWorkloads
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Quota for each resource and flavor, and the order in which Workloads get it.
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
              resources:
                description: The quota, for 1 to 16 resources. A Workload that asks for any other does
                  not fit.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: Such as cpu, memory or nvidia.com/gpu.
                      type: string
                    flavors:
                      description: Tried in order; 1 to 16. Resources with the same list are given the
                        same flavor.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            description: The name of a ResourceFlavor.
                            type: string
                            default: default
                          quota:
                            type: object
                            properties:
                              min:
                                description: The queue's own share, which its cohort may borrow while
                                  it is unused.
                                x-kubernetes-preserve-unknown-fields: true
                              max:
                                x-kubernetes-preserve-unknown-fields: true
                                description: The most that the queue may use, borrowing included. By default
                                  all that the cohort has.
                                nullable: true
              cohort:
                description: ClusterQueues with the same cohort borrow each other's unused quota.
                type: string
              queueingStrategy:
                description: Whether a first Workload that does not fit blocks the rest or is passed over.
                  Immutable.
                enum:
                - StrictFIFO
                - BestEffortFIFO
                type: string
                default: BestEffortFIFO
              namespaceSelector:
                type: object
                description: 'The namespaces that may use this queue. Left out: none. {}: all.'
                nullable: true
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      description: One expression of a label selector or of a node selector term.
                      required:
                      - key
                      - operator
                      type: object
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                        values:
                          type: array
                          nullable: true
                          items:
                            type: string
          status:
            type: object
            properties:
              usedResources:
                description: Usage by resource, then by flavor.
                type: object
                additionalProperties:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      total:
                        description: What admitted Workloads use, borrowing included.
                        x-kubernetes-preserve-unknown-fields: true
                      borrowing:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The part of total that is past the queue's own min.
                        nullable: true
              pendingWorkloads:
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                description: Workloads that wait for this queue.
                nullable: true
              admittedWorkloads:
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                description: Workloads that hold quota of this queue.
                nullable: true
              conditions:
                description: Active says whether the queue admits, and why not.
                type: array
                items:
                  required:
                  - type
                  - status
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                      nullable: true
                    observedGeneration:
                      type: integer
                      nullable: true
