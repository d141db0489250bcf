apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: moorage-node-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [nodes]
  matchConditions:
  - name: by-the-agent
    expression: request.userInfo.username == 'system:serviceaccount:moorage-node-agent:moorage-node-agent'
  variables:
  - name: before
    expression: oldObject.metadata.?annotations.orValue({})
  - name: after
    expression: object.metadata.?annotations.orValue({})
  - name: own
    expression: >-
      ['update.node.deckhouse.io/waiting-for-approval',
      'update.node.deckhouse.io/disruption-required',
      'node.deckhouse.io/configuration-checksum',
      'moorage.dev/apply-failed']
  validations:
  # The API server puts the node's name in the token of every pod that is bound to it.
  - expression: >-
      request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      == [object.metadata.name]
    message: the node agent may change only the node that it runs on
    reason: Forbidden
  - expression: >-
      object.spec == oldObject.spec
      && object.metadata.?labels == oldObject.metadata.?labels
      && object.metadata.?finalizers == oldObject.metadata.?finalizers
      && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    message: the node agent may change nothing but annotations
    reason: Forbidden
  - expression: >-
      variables.after.all(key, key in variables.own
      || (key in variables.before && variables.before[key] == variables.after[key]))
    message: the node agent may ask for an update and report on it, and may not approve it or set any other annotation
    reason: Forbidden
  # It gives up a disruption's approval once it has used it.
  - expression: >-
      variables.before.all(key, key in variables.after || key in variables.own
      || key == 'update.node.deckhouse.io/disruption-approved')
    message: the node agent may remove only its own annotations
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: moorage-node-agent
spec:
  policyName: moorage-node-agent
  validationActions: [Deny]
