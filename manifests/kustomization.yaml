# `kubectl apply -k manifests` applies what `moorage install` does. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- install/base
components:
- install/spot
- install/pods
- install/queues
- install/nodes
