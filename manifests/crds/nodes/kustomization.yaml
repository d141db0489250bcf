# Generated from moorage/apis by `make generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- infraschedulers.infrascheduler.bward.dev.yaml
- machinesetmanageds.infrascheduler.bward.dev.yaml
- nodegroups.deckhouse.io.yaml
