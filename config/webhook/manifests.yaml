---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: breakwater
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: breakwater-operator
      namespace: breakwater-system
      path: /inject
  failurePolicy: Ignore
  name: inject.breakwater.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - breakwater-system
    - key: kubernetes.azure.com/managedby
      operator: NotIn
      values:
      - aks
  objectSelector:
    matchExpressions:
    - key: breakwater.dev/inject
      operator: NotIn
      values:
      - "false"
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 5
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: breakwater
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: breakwater-operator
      namespace: breakwater-system
      path: /require
  failurePolicy: Fail
  name: required.breakwater.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - breakwater-system
    - key: kubernetes.azure.com/managedby
      operator: NotIn
      values:
      - aks
  objectSelector:
    matchLabels:
      breakwater.dev/required: "true"
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 5
