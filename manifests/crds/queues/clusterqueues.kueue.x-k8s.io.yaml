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
                description: Quota for 1 to 16 resources. A Workload that requests any other is never
                  admitted.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: The name of a resource, such as cpu, memory or nvidia.com/gpu.
                      type: string
                    flavors:
                      description: 1 to 16 flavors, tried in order. Resources with the same list get the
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
                                description: The queue's own quota. Other queues in its cohort may borrow
                                  the unused part.
                                x-kubernetes-preserve-unknown-fields: true
                              max:
                                x-kubernetes-preserve-unknown-fields: true
                                description: 'The most that the queue may use, including borrowed quota.
                                  Default: the cohort''s total.'
                                nullable: true
                              lendingLimit:
                                x-kubernetes-preserve-unknown-fields: true
                                description: 'The most of min that other queues may borrow. Default: all
                                  of it.'
                                nullable: true
              cohort:
                description: ClusterQueues with the same cohort borrow each other's unused quota.
                type: string
              queueingStrategy:
                description: A Workload that does not fit blocks later ones (StrictFIFO) or is skipped.
                  Immutable.
                enum:
                - StrictFIFO
                - BestEffortFIFO
                type: string
                default: BestEffortFIFO
              namespaceSelector:
                type: object
                description: The namespaces that may use this queue. If omitted, none may. {} selects
                  all.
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
              preemption:
                type: object
                description: Whether admitted Workloads are stopped to make room for a pending one. By
                  default never.
                properties:
                  reclaimWithinCohort:
                    description: Which Workloads of borrowing queues are preempted for one that stays
                      within quota.min.
                    enum:
                    - Never
                    - LowerPriority
                    - Any
                    type: string
                    default: Never
                  withinClusterQueue:
                    description: Which of this queue's own Workloads are preempted for one that does not
                      fit.
                    enum:
                    - Never
                    - LowerPriority
                    type: string
                    default: Never
              fairSharing:
                type: object
                description: If any queue of a cohort has this, spare quota goes to the queue with the
                  lowest share.
                nullable: true
                properties:
                  weight:
                    description: 'The queue''s part of the cohort''s spare quota, against the others''
                      weights. Default: 1.'
                    x-kubernetes-preserve-unknown-fields: true
                    default: '1.000'
              stopPolicy:
                description: Hold admits no Workload. HoldAndDrain also evicts the admitted ones.
                enum:
                - None
                - Hold
                - HoldAndDrain
                type: string
                default: None
              capacityCheck:
                description: With Nodes, a Workload is admitted only if today's nodes have room for all
                  of its pods.
                enum:
                - None
                - Nodes
                type: string
                default: None
              waitForPodsReady:
                type: object
                description: What becomes of a job whose pods do not all turn Ready.
                properties:
                  timeout:
                    description: A duration such as 5m, in which a job's pods must turn Ready. Overrides
                      the server's flag.
                    type: string
                  backoffBaseSeconds:
                    description: How long a Workload waits after its first timeout. Each further timeout
                      doubles that.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    default: 10
                  backoffMaxSeconds:
                    description: The longest such wait.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    default: 3600
                  backoffLimitCount:
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    description: How often a Workload queues again after a timeout, before it is deactivated.
                    nullable: true
              spot:
                type: object
                description: What becomes of a job whose nodes are interrupted.
                properties:
                  maxInterruptions:
                    description: After this many interruptions, a Workload takes no spot flavor if another
                      could hold it.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    default: 2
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
                        description: The amount that admitted Workloads use, including borrowed quota.
                        x-kubernetes-preserve-unknown-fields: true
                      borrowing:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The part of total that exceeds the queue's min.
                        nullable: true
              pendingWorkloads:
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                description: The number of Workloads that wait for this queue's quota.
                nullable: true
              admittedWorkloads:
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                description: The number of Workloads that use this queue's quota.
                nullable: true
              fairSharing:
                type: object
                nullable: true
                properties:
                  weightedShare:
                    description: 'In thousandths: the largest share of a resource that it borrows, divided
                      by its weight.'
                    type: integer
              conditions:
                description: The condition Active says whether the queue can admit Workloads, and if not,
                  why.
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
