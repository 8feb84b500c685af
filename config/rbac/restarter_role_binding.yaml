# Only spec.agent.restartWorkloads needs this role. Leave the binding out to forbid that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: breakwater-restarter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: breakwater-restarter
subjects:
- kind: ServiceAccount
  name: breakwater-operator
  namespace: breakwater-system
