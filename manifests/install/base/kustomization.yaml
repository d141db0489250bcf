apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- rbac.yaml
- scheduler-rbac.yaml
- scheduler-config.yaml
- priority-class.yaml
- service.yaml
- deployment.yaml
- disruption-budget.yaml
- webhooks.yaml
