# Generated from moorage/apis by `make generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- spotpolicies.moorage.dev.yaml
- spotworkloads.golem.spot-os.io.yaml
