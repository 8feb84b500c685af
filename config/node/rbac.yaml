apiVersion: v1
kind: ServiceAccount
metadata:
  name: breakwater-node
  namespace: breakwater-node
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: breakwater-node
rules:
# It asks only for its own node's pods, but RBAC cannot say that.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: breakwater-node
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: breakwater-node
subjects:
- kind: ServiceAccount
  name: breakwater-node
  namespace: breakwater-node
