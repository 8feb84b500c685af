# A pod of an ordinary Deployment: an init container, the app and two sidecars.
metadata:
  generateName: checkout-7d9f8b6c54-
  labels:
    app.kubernetes.io/name: checkout
    app.kubernetes.io/instance: checkout-production
    app.kubernetes.io/version: 4.18.2
    app.kubernetes.io/managed-by: Helm
    pod-template-hash: 7d9f8b6c54
    team: payments
  annotations:
    checksum/config: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
    prometheus.io/scrape: "true"
    prometheus.io/port: "9090"
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: checkout-7d9f8b6c54, uid: 0b7e6f0e-6a53-4c59-9d5c-3f1f6f1d2a10, controller: true}
spec:
  nodeName: ip-10-0-12-34.eu-west-1.compute.internal
  initContainers:
  - name: migrate
    image: registry.example.com/payments/checkout:4.18.2
    args: [migrate, --wait]
    resources: &resources {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 512Mi}}
    securityContext: &security {runAsNonRoot: true, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
    volumeMounts: &mounts [{name: config, mountPath: /etc/checkout}, {name: tls, mountPath: /etc/tls}, {name: scratch, mountPath: /tmp}]
    env: &env
    - {name: CART_SERVICE_URL, value: "http://cart.production.svc.cluster.local:8080"}
    - {name: CATALOG_SERVICE_URL, value: "http://catalog.production.svc.cluster.local:8080"}
    - {name: CURRENCY_SERVICE_URL, value: "http://currency.production.svc.cluster.local:8080"}
    - {name: EMAIL_SERVICE_URL, value: "http://email.production.svc.cluster.local:8080"}
    - {name: FRAUD_SERVICE_URL, value: "http://fraud.production.svc.cluster.local:8080"}
    - {name: INVENTORY_SERVICE_URL, value: "http://inventory.production.svc.cluster.local:8080"}
    - {name: LEDGER_SERVICE_URL, value: "http://ledger.production.svc.cluster.local:8080"}
    - {name: PAYMENTS_SERVICE_URL, value: "http://payments.production.svc.cluster.local:8080"}
    - {name: PRICING_SERVICE_URL, value: "http://pricing.production.svc.cluster.local:8080"}
    - {name: SHIPPING_SERVICE_URL, value: "http://shipping.production.svc.cluster.local:8080"}
    - {name: TAX_SERVICE_URL, value: "http://tax.production.svc.cluster.local:8080"}
    - {name: USERS_SERVICE_URL, value: "http://users.production.svc.cluster.local:8080"}
    - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: checkout-credentials, key: database_url}}}
    - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: checkout-credentials, key: database_password}}}
    - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: checkout-credentials, key: redis_password}}}
    - {name: SIGNING_KEY, valueFrom: {secretKeyRef: {name: checkout-credentials, key: signing_key}}}
  containers:
  - name: app
    image: registry.example.com/payments/checkout:4.18.2
    ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
    readinessProbe: {httpGet: {path: /readyz, port: http}}
    livenessProbe: {httpGet: {path: /healthz, port: http}}
    resources: *resources
    securityContext: *security
    volumeMounts: *mounts
    env: *env
  - {name: logs, image: "registry.example.com/platform/logs:3.1.9", resources: *resources, securityContext: *security, volumeMounts: *mounts}
  - {name: sql-proxy, image: "registry.example.com/platform/sql-proxy:2.14.0", resources: *resources, securityContext: *security, volumeMounts: *mounts}
  volumes:
  - {name: config, configMap: {name: checkout}}
  - {name: tls, secret: {secretName: checkout-tls}}
  - {name: scratch, emptyDir: {}}
