# The node installer, which docs/node.md describes. It is optional.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs:
    app.kubernetes.io/part-of: breakwater
resources:
- namespace.yaml
- rbac.yaml
- daemonset.yaml
