# A namespace of its own, so that the operator's can stay restricted.
apiVersion: v1
kind: Namespace
metadata:
  name: breakwater-node
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
