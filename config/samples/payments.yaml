# A payment API. A charge is retried only if it carries an idempotency key, and
# a failure is always returned as one: Critical refuses made-up answers.
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata:
  name: payments
spec:
  selector:
    matchLabels: {app: orders}
  dependencies:
  - name: payments
    service: {name: payments, namespace: billing}
    port: 80
    tier: Critical
    timeouts: {connect: 1s, response: 2s, total: 5s}
    retry:
      idempotencyHeader: Idempotency-Key
    bulkhead:
      maxConcurrent: 10
      queue: {size: 20, timeout: 2s}
    routes:
    # A quote is a POST that changes nothing, so it needs no key.
    - name: quote
      match: {pathPrefix: /v1/quote, methods: [POST]}
      idempotent: true
    # A statement is costly to make, so after three failures in a row the pod asks
    # for none for a minute. The other routes keep their Adaptive breakers.
    - name: statements
      match: {pathPrefix: /v1/statements}
      circuitBreaker: {strategy: Classic, consecutiveFailures: 3, openDuration: 1m}
    - name: events
      match: {pathPrefix: /v1/events}
      streaming: true
