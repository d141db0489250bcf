apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- ../../crds/nodes
- rbac.yaml
patches:
- path: validating-webhooks.yaml
  target: {kind: ValidatingWebhookConfiguration, name: moorage}
