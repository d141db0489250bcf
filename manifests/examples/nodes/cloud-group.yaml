# Needs Cluster API, and the --capi-* flags of `moorage serve`. Without them its status says so.
apiVersion: deckhouse.io/v1
kind: NodeGroup
metadata:
  name: builders
spec:
  nodeType: CloudEphemeral
  cloudInstances:
    classReference: {kind: AWSMachineTemplate, name: builders}
    zones: [eu-west-1a, eu-west-1b]
    minPerZone: 1
    maxPerZone: 10
    standby: 10%
    standbyHolder:
      notHeldResources: {cpu: 250m, memory: 512Mi}
  chaos:
    mode: DrainAndDelete
    period: 24h
