# Opt-in: the agent runs as root on the members of every NodeGroup. See docs/node-agent.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs:
    app.kubernetes.io/name: moorage-node-agent
    app.kubernetes.io/managed-by: moorage
resources:
- namespace.yaml
- admission-policy.yaml
- rbac.yaml
- daemon-set.yaml
