# Needs the component `pods`, which holds ResourceFlavor.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- ../../crds/queues
- rbac.yaml
patches:
- path: validating-webhooks.yaml
  target: {kind: ValidatingWebhookConfiguration, name: moorage}
- path: mutating-webhooks.yaml
  target: {kind: MutatingWebhookConfiguration, name: moorage}
