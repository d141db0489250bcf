# Generated from moorage/apis by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceflavors.kueue.x-k8s.io
  labels:
    app.kubernetes.io/managed-by: moorage
spec:
  group: kueue.x-k8s.io
  names:
    kind: ResourceFlavor
    listKind: ResourceFlavorList
    plural: resourceflavors
    singular: resourceflavor
    shortNames:
    - rf
  scope: Cluster
  versions:
  - name: v1alpha2
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A kind of node, such as a GPU model or spot capacity.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          labels:
            description: The labels of this flavor's nodes, which become a pod's node selector. At most
              8.
            type: object
            additionalProperties:
              type: string
          taints:
            description: The taints of this flavor's nodes, which a pod must tolerate. At most 8.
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
