# Generated from config/node by hack/install-yaml.sh. DO NOT EDIT.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
  name: breakwater-node
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-node
  namespace: breakwater-node
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-node
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-node
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: breakwater-node
subjects:
- kind: ServiceAccount
  name: breakwater-node
  namespace: breakwater-node
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    app.kubernetes.io/name: breakwater-node
    app.kubernetes.io/part-of: breakwater
  name: breakwater-node
  namespace: breakwater-node
spec:
  minReadySeconds: 5
  selector:
    matchLabels:
      app.kubernetes.io/name: breakwater-node
  template:
    metadata:
      annotations:
        container.apparmor.security.beta.kubernetes.io/installer: unconfined
      labels:
        app.kubernetes.io/name: breakwater-node
        breakwater.dev/inject: "false"
    spec:
      containers:
      - args:
        - --node=$(NODE_NAME)
        command:
        - /breakwater-operator
        - node-installer
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        image: breakwater-operator:dev
        imagePullPolicy: IfNotPresent
        name: installer
        resources:
          limits:
            memory: 128Mi
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          capabilities:
            add:
            - SYS_PTRACE
            - SYS_ADMIN
            - NET_ADMIN
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsUser: 0
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /host/proc
          name: proc
          readOnly: true
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: breakwater-node
      tolerations:
      - operator: Exists
      volumes:
      - hostPath:
          path: /proc
          type: Directory
        name: proc
  updateStrategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
