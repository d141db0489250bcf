# Generated from moorage/apis by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloads.kueue.x-k8s.io
  labels:
    app.kubernetes.io/managed-by: moorage
spec:
  group: kueue.x-k8s.io
  names:
    kind: Workload
    listKind: WorkloadList
    plural: workloads
    singular: workload
    shortNames:
    - wl
  scope: Namespaced
  versions:
  - name: v1alpha2
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Queue
      type: string
      jsonPath: .spec.queueName
    - name: Priority
      type: integer
      jsonPath: .spec.priority
    - name: Status
      type: string
      jsonPath: .status.conditions[?(@.type=="Admitted")].reason
    - name: Admitted By
      type: string
      jsonPath: .spec.admission.clusterQueue
    - name: Finished
      type: string
      jsonPath: .status.conditions[?(@.type=="Finished")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Admitted")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A group of pods that is admitted to a queue's quota as a whole.
        type: object
        x-kubernetes-validations:
        - fieldPath: .status.conditions
          message: Finished must stay True; create a new Workload to run again
          rule: '!(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c,
            c.type == ''Finished'' && c.status == ''True'')) || (has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(c, c.type == ''Finished'' && c.status == ''True''))'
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
              podSets:
                description: 1 to 8 sets of identical pods, admitted all together or not at all. Immutable.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: The name by which pods join this set, in their label moorage.dev/pod-set.
                      type: string
                      default: main
                    spec:
                      description: A pod spec, read for its requests, node selector, required affinity
                        and tolerations.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    count:
                      description: The number of pods that run at once. At least 1.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
              queueName:
                description: A LocalQueue in this namespace. Cannot change while the Workload is admitted.
                type: string
              admission:
                type: object
                description: Can be set or cleared, not edited. Setting it needs the verb admit on the
                  ClusterQueue.
                nullable: true
                properties:
                  clusterQueue:
                    description: The ClusterQueue whose quota the Workload uses.
                    type: string
                  podSetFlavors:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: The name of a pod set.
                          type: string
                          default: main
                        flavors:
                          description: The flavor assigned to each resource.
                          type: object
                          additionalProperties:
                            type: string
                        podRequests:
                          type: object
                          description: One pod's requests at admission. Set only if a default or a policy
                            raised them.
                          nullable: true
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
              priorityClassName:
                description: The PriorityClass whose value is used if priority is omitted.
                type: string
              priority:
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
                description: Within a ClusterQueue, Workloads with a higher priority are tried first.
                nullable: true
              priorityClassSource:
                description: kueue.x-k8s.io/workloadpriorityclass if priorityClassName names a WorkloadPriorityClass.
                type: string
              active:
                description: While false, the Workload is not admitted. An admitted one is evicted.
                type: boolean
                default: true
          status:
            type: object
            properties:
              conditions:
                description: Admitted says why a pending Workload waits. Setting Finished to True frees
                  its quota.
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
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
              reclaimablePods:
                description: The pods that have finished for good. They use no quota.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: The name of a pod set.
                      type: string
                    count:
                      description: How many of its pods are no longer needed.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
              requeueState:
                type: object
                nullable: true
                properties:
                  count:
                    description: How often its pods were not Ready in time.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                  requeueAt:
                    format: date-time
                    type: string
                    description: When it queues again. Its place in the queue dates from then.
                    nullable: true
                  flavors:
                    description: The flavors on which that happened, the latest last. It tries all others
                      first.
                    type: array
                    items:
                      type: string
              interruptions:
                description: How often a node under its pods was interrupted.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              interruptedNodes:
                description: The nodes of those interruptions, for as long as they last.
                type: array
                items:
                  type: string
