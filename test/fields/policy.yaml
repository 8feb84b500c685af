# Every field of a dependency, each with a value that it would not have by default.
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata: {name: everything, namespace: shop}
spec:
  selector: {}
  dependencies:
  - name: classic
    service: {name: pay, namespace: billing}
    port: 80
    localPort: 9001
    tls: {serverName: pay.test, caSecret: roots, clientCertSecret: identity, preserveHost: true}
    loadBalancing: Endpoints
    timeouts: {connect: 1s, response: 2s, total: 9s, idle: 4s}
    retry:
      maxAttempts: 4
      initialDelay: 5ms
      maxDelay: 6s
      multiplier: 1.5
      jitterPercent: 7
      statusCodes: [500]
      grpcCodes: [Aborted]
      methods: [PUT]
      idempotencyHeader: Key
      maxBodySize: 2Ki
      budget: {percent: 8, minPerSecond: 9}
    circuitBreaker:
      scope: Fleet
      quorumPercent: 10
      failureRatePercent: 11
      minimumCalls: 12
      window: 13s
      consecutiveFailures: 14
      slowCallDuration: 15s
      slowCallRatePercent: 16
      openDuration: 17s
      maxOpenDuration: 58s
      halfOpenProbes: 19
      successThreshold: 20
      failureStatusCodes: [409]
      failureGrpcCodes: [NotFound]
    bulkhead: {maxConcurrent: 21, queue: {size: 22, timeout: 23s}, adaptive: {minConcurrent: 6}}
    rateLimit: {perSecond: 24, burst: 25, maxWait: 26ms}
    hedge: {delay: 27ms}
    fault: {percent: 28, status: 503, until: "2099-01-01T00:00:00Z"}
    fallback:
      failover: {service: {name: spare, namespace: other}, port: 81}
      cache: {maxStale: 29m, maxSize: 30Ki, ignoreHeaders: [Nonce]}
      static: {status: 203, headers: {A: b}, body: none}
    routes:
    - name: unhedged
      match: {pathPrefix: /unhedged}
      hedge: {disabled: true}
  - name: routed
    host: routed.test
    port: 80
    tier: BestEffort
    profile: Internal
    connections: Shared
    circuitBreaker: {strategy: Classic}
    hedge: {percentile: 95}
    fault: {percent: 1, delay: 1s, until: "2099-01-01T00:00:00Z"}
    fallback: {failover: {host: spare.test}, static: {bodyBase64: AAAA}}
    routes:
    - name: all
      match: {pathPrefix: /all, methods: [POST]}
      idempotent: true
      timeouts: {connect: 1s, response: 2s, total: 9s, idle: 4s}
      retry: {maxAttempts: 4, initialDelay: 5ms, maxDelay: 6s, multiplier: 1.5, jitterPercent: 7, statusCodes: [500],
        grpcCodes: [Aborted], methods: [PUT], idempotencyHeader: Key, maxBodySize: 2Ki}
      circuitBreaker: {failureRatePercent: 11, minimumCalls: 12, window: 13s, consecutiveFailures: 14, slowCallDuration: 15s,
        slowCallRatePercent: 16, openDuration: 17s, maxOpenDuration: 58s, halfOpenProbes: 19, successThreshold: 20,
        failureStatusCodes: [409], failureGrpcCodes: [NotFound]}
      hedge: {delay: 27ms}
      fault: {percent: 28, status: 503, until: "2099-01-02T00:00:00Z"}
      fallback:
        failover: {service: {name: spare, namespace: other}, port: 81}
        cache: {maxStale: 29m, maxSize: 30Ki, ignoreHeaders: [Nonce]}
        static: {status: 503, headers: {A: b}, body: none}
        queue: {url: "tls://nats:4222", credentialsSecret: login, caSecret: roots, clientCertSecret: identity, stream: writes,
          maxSize: 31Mi, maxAge: 32h, deliveriesPerSecond: 33, maxBodySize: 34Ki, keepHeaders: [Cookie], dropHeaders: [X-Debug-Token]}
    - name: others
      match: {path: "/others/{id}", headers: [{name: A, value: b}], query: [{name: c, value: d}]}
      circuitBreaker: {strategy: Adaptive}
      hedge: {percentile: 90}
      fault: {percent: 2, delay: 2s, until: "2099-01-02T00:00:00Z"}
      fallback: {failover: {host: third.test}, static: {bodyBase64: BBBB}}
    - name: stream
      match: {pathPrefix: /stream}
      streaming: true
      circuitBreaker: {disabled: true}
  - name: store
    host: store.test
    port: 5432
    protocol: TCP
    circuitBreaker: {disabled: true}
  - {name: several, host: several.test, ports: [80, 81]}
  - {name: plain, host: plain.test, port: 80, hedge: {disabled: true}}
