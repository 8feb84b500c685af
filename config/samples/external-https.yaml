# An HTTPS API outside the cluster. The app calls http://127.0.0.1:9001 and the
# agent makes the verified TLS connection, so it can see and retry requests.
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata:
  name: external-https
spec:
  selector:
    matchLabels: {app: shipping}
  dependencies:
  - name: carrier
    host: api.example.com
    port: 443
    localPort: 9001
    tls: {}
    profile: External
    retry: {initialDelay: 200ms, multiplier: 1.5}
    # These make the breaker Classic: the whole API is left alone for 10 s, and
    # for longer after each failed probe.
    circuitBreaker: {openDuration: 10s, maxOpenDuration: 2m}
