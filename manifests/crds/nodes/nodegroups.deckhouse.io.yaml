# Generated from moorage/apis by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodegroups.deckhouse.io
  labels:
    app.kubernetes.io/managed-by: moorage
spec:
  group: deckhouse.io
  names:
    kind: NodeGroup
    listKind: NodeGroupList
    plural: nodegroups
    singular: nodegroup
    shortNames:
    - ng
  scope: Cluster
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Type
      type: string
      jsonPath: .spec.nodeType
    - name: Ready
      type: integer
      jsonPath: .status.ready
    - name: Nodes
      type: integer
      jsonPath: .status.nodes
    - name: UpToDate
      type: integer
      jsonPath: .status.upToDate
    - name: Instances
      type: integer
      jsonPath: .status.instances
      priority: 1
    - name: Desired
      type: integer
      jsonPath: .status.desired
      priority: 1
    - name: Min
      type: integer
      jsonPath: .status.min
      priority: 1
    - name: Max
      type: integer
      jsonPath: .status.max
      priority: 1
    - name: Standby
      type: integer
      jsonPath: .status.standby
      priority: 1
    - name: Status
      type: string
      jsonPath: .status.conditionSummary.statusMessage
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: 'The nodes labelled node.deckhouse.io/group=NAME: what they carry and how they update.'
        required:
        - spec
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            required:
            - nodeType
            type: object
            properties:
              nodeType:
                description: Machines are made for CloudEphemeral groups only. Cannot be changed.
                enum:
                - CloudEphemeral
                - CloudPermanent
                - CloudStatic
                - Static
                type: string
              cri:
                type: object
                description: Container runtime settings, which the node agent applies.
                properties:
                  type:
                    description: The container runtime. By default Containerd.
                    enum:
                    - ''
                    - Containerd
                    - Docker
                    - NotManaged
                    type: string
                  containerd:
                    type: object
                    description: Only with the type Containerd.
                    nullable: true
                    properties:
                      maxConcurrentDownloads:
                        description: How many layers one image pull fetches at once.
                        format: int32
                        maximum: 2147483647
                        minimum: -2147483648
                        type: integer
                        default: 3
                    x-kubernetes-preserve-unknown-fields: true
                  docker:
                    type: object
                    description: Only with the type Docker.
                    nullable: true
                    properties:
                      maxConcurrentDownloads:
                        description: How many layers one image pull fetches at once.
                        format: int32
                        maximum: 2147483647
                        minimum: -2147483648
                        type: integer
                        default: 3
                      manage:
                        description: When false, Docker's settings are left alone.
                        type: boolean
                        default: true
                    x-kubernetes-preserve-unknown-fields: true
                  notManaged:
                    type: object
                    description: Only with the type NotManaged.
                    nullable: true
                    properties:
                      criSocketPath:
                        description: Where the kubelet finds the runtime's socket.
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              cloudInstances:
                type: object
                description: The machines of a CloudEphemeral group, which Cluster API makes.
                nullable: true
                properties:
                  zones:
                    description: Where machines are made. By default, every zone in which the cluster
                      has a node.
                    type: array
                    items:
                      type: string
                  minPerZone:
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    description: The fewest machines in each zone. Required.
                    nullable: true
                  maxPerZone:
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    description: The most machines in each zone. Required.
                    nullable: true
                  maxUnavailablePerZone:
                    description: How many of a zone's machines may be missing while they are replaced.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                  maxSurgePerZone:
                    description: How many extra machines a zone may have while they are replaced.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    default: 1
                  standby:
                    description: 'Nodes kept empty and warm: a count, or a percentage of the group''s
                      greatest size.'
                    x-kubernetes-int-or-string: true
                  standbyHolder:
                    type: object
                    description: The size of the pods that hold those nodes.
                    properties:
                      notHeldResources:
                        type: object
                        description: The room on a standby node that stays free for other pods.
                        properties:
                          cpu:
                            description: The cores that a standby pod leaves free.
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            description: The memory that a standby pod leaves free.
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  classReference:
                    type: object
                    description: The Cluster API template that machines are made from. Required.
                    properties:
                      kind:
                        description: A machine template's kind in infrastructure.cluster.x-k8s.io, such
                          as AWSMachineTemplate.
                        type: string
                      name:
                        description: That template's name.
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              nodeTemplate:
                type: object
                description: What every member carries.
                properties:
                  annotations:
                    description: Kept on every member.
                    type: object
                    additionalProperties:
                      type: string
                  labels:
                    description: Kept on every member.
                    type: object
                    additionalProperties:
                      type: string
                  taints:
                    description: Kept on every member. No two may have the same key and effect.
                    type: array
                    items:
                      required:
                      - key
                      - effect
                      type: object
                      properties:
                        key:
                          type: string
                        value:
                          type: string
                        effect:
                          type: string
                        timeAdded:
                          format: date-time
                          type: string
                          nullable: true
                x-kubernetes-preserve-unknown-fields: true
              chaos:
                type: object
                description: Rehearses the loss of a node.
                properties:
                  mode:
                    description: DrainAndDelete now and then drains a random member and deletes its Machine.
                    enum:
                    - ''
                    - Disabled
                    - DrainAndDelete
                    type: string
                    default: Disabled
                  period:
                    description: The average time between two deletions, such as 90m. By default 6h.
                    type: string
                x-kubernetes-preserve-unknown-fields: true
              operatingSystem:
                type: object
                description: Operating system settings, which the node agent applies.
                properties:
                  manageKernel:
                    description: Tells the agent's apply command whether it may maintain the kernel.
                    type: boolean
                    default: true
                x-kubernetes-preserve-unknown-fields: true
              disruptions:
                type: object
                description: When an update may disrupt a node.
                properties:
                  approvalMode:
                    description: 'Who allows an update to disrupt a node: Moorage, or a person.'
                    enum:
                    - ''
                    - Automatic
                    - Manual
                    type: string
                    default: Automatic
                  automatic:
                    type: object
                    description: Read in Automatic mode only.
                    properties:
                      drainBeforeApproval:
                        description: Whether a node's pods are evicted before it is disrupted.
                        type: boolean
                        default: true
                      windows:
                        description: When nodes may be drained and disrupted. By default always.
                        type: array
                        items:
                          required:
                          - from
                          - to
                          type: object
                          properties:
                            from:
                              description: 'When the window opens: H:MM in UTC.'
                              type: string
                            to:
                              description: 'When it closes: H:MM in UTC. A time before `from` is on the
                                next day.'
                              type: string
                            days:
                              description: The days on which it opens, Mon to Sun. By default all.
                              type: array
                              items:
                                type: string
                          x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              update:
                type: object
                description: How fast an update rolls through the group.
                properties:
                  maxConcurrent:
                    description: 'How many members update at once: a count, or a percentage, rounded down
                      to at least 1.'
                    x-kubernetes-int-or-string: true
                    default: 1
                x-kubernetes-preserve-unknown-fields: true
              kubelet:
                type: object
                description: Kubelet settings, which the node agent applies.
                properties:
                  maxPods:
                    description: The most pods that a node runs.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    default: 110
                  rootDir:
                    description: Where the kubelet keeps its files. By default /var/lib/kubelet.
                    type: string
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              ready:
                type: integer
                description: Members that are Ready.
                nullable: true
              nodes:
                type: integer
                description: Members.
                nullable: true
              instances:
                type: integer
                description: Machines, in any state.
                nullable: true
              desired:
                type: integer
                description: The replicas of the group's MachineDeployments.
                nullable: true
              min:
                type: integer
                description: minPerZone times the number of zones.
                nullable: true
              max:
                type: integer
                description: maxPerZone times the number of zones.
                nullable: true
              upToDate:
                type: integer
                description: Members on which the node agent has applied the current settings.
                nullable: true
              standby:
                type: integer
                description: Nodes that a standby pod holds.
                nullable: true
              error:
                type: string
                description: Why part of the group's spec is not in effect.
                nullable: true
              lastMachineFailures:
                type: array
                description: Machines that have failed.
                nullable: true
                items:
                  type: object
                  properties:
                    name:
                      description: The Machine.
                      type: string
                    providerID:
                      description: Its instance at the provider.
                      type: string
                    ownerRef:
                      description: The MachineSet that owns it.
                      type: string
                    lastOperation:
                      type: object
                      description: The operation that failed.
                      properties:
                        description:
                          description: What went wrong.
                          type: string
                        lastUpdateTime:
                          description: When.
                          type: string
                        state:
                          description: Failed.
                          type: string
                        type:
                          description: Create, HealthCheck or Delete.
                          type: string
              conditionSummary:
                type: object
                description: The group's health in a line.
                properties:
                  statusMessage:
                    description: What is wrong, or else what an update is waiting for.
                    type: string
                  ready:
                    description: False while there is an error or a machine failure.
                    type: string
