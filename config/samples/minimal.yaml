# Timeouts, retries of reads and a circuit breaker for each operation, all with
# their built-in values, for calls from the checkout pods to the Service "payments".
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata:
  name: checkout
spec:
  selector:
    matchLabels: {app: checkout}
  dependencies:
  - name: payments
    service: {name: payments}
    port: 80
