apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata: {name: checkout}
spec:
  selector: {matchLabels: {app: checkout}}
  dependencies:
  - name: payments
    host: 127.0.0.1
    port: PAYMENTS_PORT
    localPort: LOCAL_PORT
