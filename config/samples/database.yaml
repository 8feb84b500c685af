# PostgreSQL. A connection is the call, so the bulkhead caps each pod's
# connections and an address's breaker opens when they cannot be made.
#
# Bound queries with the server's own timeout, which works under TLS, stops the
# query and keeps the connection:
#   ALTER ROLE inventory SET statement_timeout = '30s';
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
    bulkhead: {maxConcurrent: 20}
