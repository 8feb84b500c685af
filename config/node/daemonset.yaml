apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: breakwater-node
  namespace: breakwater-node
  labels:
    app.kubernetes.io/name: breakwater-node
spec:
  # The old installer serves until the new one has stayed up for a while.
  minReadySeconds: 5
  updateStrategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: breakwater-node
  template:
    metadata:
      labels:
        app.kubernetes.io/name: breakwater-node
        breakwater.dev/inject: "false"
      annotations:
        # The default profile hides the namespaces of processes under other profiles.
        # Kubernetes 1.29 has no field for this.
        container.apparmor.security.beta.kubernetes.io/installer: unconfined
    spec:
      serviceAccountName: breakwater-node
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: installer
        image: breakwater-operator:dev
        imagePullPolicy: IfNotPresent
        command: [/breakwater-operator, node-installer]
        args: [--node=$(NODE_NAME)]
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {memory: 128Mi}
        securityContext:
          # Kubernetes gives added capabilities only to root.
          runAsUser: 0
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
            add:
            - SYS_PTRACE # open a pod's network namespace
            - SYS_ADMIN # enter it
            - NET_ADMIN # load the table there
        volumeMounts:
        - {name: proc, mountPath: /host/proc, readOnly: true}
      volumes:
      - name: proc
        hostPath: {path: /proc, type: Directory}
