# Generated from moorage/apis by `make generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- clusterqueues.kueue.x-k8s.io.yaml
- localqueues.kueue.x-k8s.io.yaml
- workloadpriorityclasses.kueue.x-k8s.io.yaml
- workloads.kueue.x-k8s.io.yaml
