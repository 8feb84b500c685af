apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: breakwater-policy-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [breakwater.dev]
  resources: [resiliencepolicies, servicepolicies]
  verbs: [get, list, watch]
---
# Writing a policy is as strong a right as creating pods, which `edit` has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: breakwater-policy-editor
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [breakwater.dev]
  resources: [resiliencepolicies, servicepolicies]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# `kubectl breakwater explain` reads the organisation's defaults. They are
# cluster-scoped, so no role that is bound in a namespace can grant that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: breakwater-defaults-viewer
rules:
- apiGroups: [breakwater.dev]
  resources: [resiliencedefaults]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: breakwater-defaults-viewer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: breakwater-defaults-viewer
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: system:authenticated
---
# For the platform team. The defaults reach every namespace, so this role is
# neither aggregated nor bound.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: breakwater-defaults-editor
rules:
- apiGroups: [breakwater.dev]
  resources: [resiliencedefaults]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
