# While payments is down, a charge is stored in NATS JetStream and answered 202.
# It is delivered once payments is back, with the same idempotency key every time.
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata:
  name: queued-writes
spec:
  selector:
    matchLabels: {app: till}
  dependencies:
  - name: payments
    service: {name: payments, namespace: billing}
    port: 80
    tier: Critical
    retry:
      idempotencyHeader: Idempotency-Key
    routes:
    - name: charge
      match: {pathPrefix: /v1/charges, methods: [POST]}
      fallback:
        queue:
          url: nats://nats.messaging:4222
          credentialsSecret: nats-login
          maxAge: 6h
          # A write with a credential header is queued only if keepHeaders or
          # dropHeaders names that header. payments reads no cookies.
          dropHeaders: [Cookie]
