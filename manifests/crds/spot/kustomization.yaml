# Generated from moorage/apis by `make generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- spotworkloads.golem.spot-os.io.yaml
