# Once a fifth of the workers have seen the ledger fail, all of them leave it
# alone, and two probe it: after 10 s, and then less often. A fleet's breaker is
# always Classic, so it covers all of the ledger's routes together.
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata:
  name: fleet
spec:
  selector:
    matchLabels: {app: worker}
  dependencies:
  - name: ledger
    service: {name: ledger}
    port: 80
    circuitBreaker:
      scope: Fleet
      quorumPercent: 20
      openDuration: 10s
      maxOpenDuration: 1m
