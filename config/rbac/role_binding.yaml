apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: breakwater-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: breakwater-operator
subjects:
- kind: ServiceAccount
  name: breakwater-operator
  namespace: breakwater-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: breakwater-operator
  namespace: breakwater-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: breakwater-operator
subjects:
- kind: ServiceAccount
  name: breakwater-operator
  namespace: breakwater-system
