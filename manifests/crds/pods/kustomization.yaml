# Generated from moorage/apis by `make generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- nodetopologies.node.k8s.appscode.com.yaml
- resourceflavors.kueue.x-k8s.io.yaml
