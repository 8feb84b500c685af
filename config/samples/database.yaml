# PostgreSQL. A connection is the call, so the bulkhead caps each pod's
# connections and an address's breaker opens when they cannot be made.
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata:
  name: database
spec:
  selector:
    matchLabels: {app: inventory}
  dependencies:
  - name: postgres
    service: {name: postgres}
    port: 5432
    protocol: TCP
    profile: Database
    # A query timeout: it closes the connection, also during a migration.
    timeouts: {response: 30s}
    bulkhead: {maxConcurrent: 20}
