---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: breakwater-operator
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - ""
  resources:
  - limitranges
  - pods
  - resourcequotas
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - breakwater
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - breakwater.dev
  resources:
  - resiliencedefaults
  - servicepolicies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - breakwater.dev
  resources:
  - resiliencedefaults/status
  - resiliencepolicies/status
  - servicepolicies/status
  verbs:
  - update
- apiGroups:
  - breakwater.dev
  resources:
  - resiliencepolicies
  verbs:
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: breakwater-restarter
rules:
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: breakwater-operator
  namespace: breakwater-system
rules:
- apiGroups:
  - ""
  resources:
  - events
  - secrets
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - breakwater-operator-tls
  resources:
  - secrets
  verbs:
  - get
  - list
  - update
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - breakwater-operator
  resources:
  - leases
  verbs:
  - get
  - update
