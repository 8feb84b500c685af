# The owner of the Service "accounts" says once, for all of its callers, which
# writes are safe to repeat and which never are. Apply it in the Service's namespace.
apiVersion: breakwater.dev/v1alpha1
kind: ServicePolicy
metadata:
  name: accounts
spec:
  timeouts: {response: 2s}
  routes:
  - name: quote
    match: {path: "/accounts/{id}/quote", methods: [POST]}
    idempotent: true
  - name: charge
    match: {path: "/accounts/{id}/charge"}
    idempotent: false
    timeouts: {response: 10s}
