# Redis Cluster. Clients learn the nodes' addresses from the cluster, so the
# dependency is all of them: a headless Service's pods, or a range. Each address
# and port has its own breaker, so a dead node spares the others.
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata:
  name: redis-cluster
spec:
  selector:
    matchLabels: {app: cart}
  dependencies:
  - name: redis
    host: 10.96.0.0/24   # in the cluster, write service: {name: redis-headless}
    ports: [6379, 6380, 6381]
    protocol: TCP
    profile: Database
