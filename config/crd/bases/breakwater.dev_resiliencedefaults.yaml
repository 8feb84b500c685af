---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: resiliencedefaults.breakwater.dev
spec:
  group: breakwater.dev
  names:
    kind: ResilienceDefaults
    listKind: ResilienceDefaultsList
    plural: resiliencedefaults
    shortNames:
    - rd
    singular: resiliencedefault
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.policies
      name: Policies
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ResilienceDefaults gives every ResiliencePolicy in the namespaces that it selects
          an organisation's values in place of the built-in ones. It injects no agent.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The namespaces, and the values for their policies.
            properties:
              agent:
                description: How the agent is added to pods, where no policy of the
                  pod says.
                properties:
                  capture:
                    description: |-
                      How calls reach the agent. `Transparent` diverts them with nftables, which
                      needs an init container with NET_ADMIN or, under Pod Security `baseline` and
                      `restricted`, the node installer. `Proxy` sets HTTP_PROXY and needs neither. Default: `Transparent`,
                      since it works with every client and fails open.
                    enum:
                    - Transparent
                    - Proxy
                    type: string
                  resources:
                    description: |-
                      The agent's CPU and memory. Values that Kubernetes would refuse are skipped
                      and reported in status, so that pods still start.
                    properties:
                      limits:
                        description: |-
                          The most that the agent may use. Default: 128Mi of memory plus twice the
                          size of its caches, and no CPU limit, since a throttled agent delays every
                          call. A namespace that demands a CPU limit gets its own default, or 500m.
                        properties:
                          cpu:
                            description: Cores, such as `100m` or `1`.
                            pattern: ^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$
                            x-kubernetes-int-or-string: true
                          memory:
                            description: Bytes, such as `64Mi`.
                            pattern: ^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$
                            x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        description: |-
                          What the scheduler reserves. Default: 10m of CPU and 32Mi of memory, which
                          cover an agent under light load.
                        properties:
                          cpu:
                            description: Cores, such as `100m` or `1`.
                            pattern: ^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$
                            x-kubernetes-int-or-string: true
                          memory:
                            description: Bytes, such as `64Mi`.
                            pattern: ^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$
                            x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  restartWorkloads:
                    description: |-
                      Rolls Deployments whose pods lack the agent, a Secret or this way to
                      capture: one at a time in each namespace, and once for each need. Paused
                      Deployments and those with the Recreate strategy are left alone.
                      Default: false, since a restart is the owner's decision.
                    type: boolean
                type: object
              defaults:
                description: |-
                  Rules for every dependency, below all that a policy or a ServicePolicy writes.
                  Like the built-in ones, these timeouts cut no stream and no body that is moving.
                properties:
                  bulkhead:
                    description: How many calls each pod may have under way.
                    properties:
                      adaptive:
                        description: |-
                          Lets the limit follow measured latency, between `minConcurrent` and
                          `maxConcurrent`; `{}` takes the defaults. It does not apply to TCP.
                          Default: a fixed limit, which never rejects a call below it.
                        properties:
                          minConcurrent:
                            description: |-
                              The lowest that the limit goes. Default: 5, enough to go on measuring, or
                              `maxConcurrent` if that is lower. A value as high as `maxConcurrent` turns
                              an inherited adaptive limit off.
                            format: int32
                            maximum: 1000000
                            minimum: 1
                            type: integer
                        type: object
                      maxConcurrent:
                        description: |-
                          The calls, or TCP connections, that may be under way at once. Size it as
                          the app's threads divided by its dependencies, less 20%. Default: no limit,
                          since any count would turn away calls that some app makes and needs.
                        format: int32
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      queue:
                        description: |-
                          Lets callers wait for a place, first in, first out; `{}` takes the
                          defaults. Default: no queue, since a waiting caller still holds a thread.
                        properties:
                          size:
                            description: |-
                              The callers that may wait; 0 turns an inherited queue off. Default: 20,
                              enough for a burst.
                            format: int32
                            maximum: 1000000
                            minimum: 0
                            type: integer
                          timeout:
                            description: 'The longest wait. Default: 5s, which leaves
                              most of `total` for the call.'
                            maxLength: 20
                            type: string
                            x-kubernetes-validations:
                            - message: must be a positive duration such as 500ms,
                                2s or 1h30m
                              rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                                && duration(self) > duration('0s')
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .adaptive.minConcurrent
                      message: minConcurrent must not be above maxConcurrent
                      rule: '!has(self.maxConcurrent) || !has(self.adaptive) || !has(self.adaptive.minConcurrent)
                        || self.adaptive.minConcurrent <= self.maxConcurrent'
                  circuitBreaker:
                    description: When calls stop being sent to a failing dependency.
                    properties:
                      consecutiveFailures:
                        description: |-
                          Failures in a row that open the breaker. A written value always applies.
                          Default: 20 for Adaptive. For Classic 5, and only while the window holds fewer
                          than `minimumCalls`, since busy callers see short runs of failures by chance.
                        format: int32
                        maximum: 1000000000
                        minimum: 1
                        type: integer
                      disabled:
                        description: 'Turns the breaker off. Default: false.'
                        type: boolean
                      failureGrpcCodes:
                        description: |-
                          gRPC statuses that count as failures; `[]` means none. Default: Unavailable,
                          DeadlineExceeded, Internal, Unknown and DataLoss, the server's own faults.
                        items:
                          description: GRPCCode is a gRPC status other than OK, such
                            as Unavailable or UNAVAILABLE.
                          enum:
                          - Canceled
                          - Unknown
                          - InvalidArgument
                          - DeadlineExceeded
                          - NotFound
                          - AlreadyExists
                          - PermissionDenied
                          - ResourceExhausted
                          - FailedPrecondition
                          - Aborted
                          - OutOfRange
                          - Unimplemented
                          - Internal
                          - Unavailable
                          - DataLoss
                          - Unauthenticated
                          - CANCELLED
                          - UNKNOWN
                          - INVALID_ARGUMENT
                          - DEADLINE_EXCEEDED
                          - NOT_FOUND
                          - ALREADY_EXISTS
                          - PERMISSION_DENIED
                          - RESOURCE_EXHAUSTED
                          - FAILED_PRECONDITION
                          - ABORTED
                          - OUT_OF_RANGE
                          - UNIMPLEMENTED
                          - INTERNAL
                          - UNAVAILABLE
                          - DATA_LOSS
                          - UNAUTHENTICATED
                          type: string
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      failureRatePercent:
                        description: |-
                          The share of failed calls in the window at which a Classic breaker opens,
                          and an Adaptive one goes half-open. Default: 50, so that a partial failure
                          does not become a total one; 30 for the Critical tier.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                      failureStatusCodes:
                        description: |-
                          HTTP statuses that count as failures, besides dial errors, resets and
                          timeouts; `[]` means none. Default: every 5xx but 501, since the rest say
                          nothing of the server's health.
                        items:
                          description: StatusCode is an HTTP status that reports an
                            error.
                          format: int32
                          maximum: 599
                          minimum: 400
                          type: integer
                        maxItems: 200
                        type: array
                        x-kubernetes-list-type: atomic
                      halfOpenProbes:
                        description: |-
                          The calls that a half-open Classic breaker admits at once. Default: 3, too few to
                          hurt a recovering server.
                        format: int32
                        maximum: 1000
                        minimum: 1
                        type: integer
                      maxOpenDuration:
                        description: |-
                          Makes a Classic breaker's open time double after each failed probe, up to this.
                          Default: none, so that recovery is never noticed late.
                        maxLength: 20
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration such as 500ms, 2s or
                            1h30m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                            && duration(self) > duration('0s')
                      minimumCalls:
                        description: |-
                          The calls that the window must hold before rates count. Default: 20, since
                          a rate over fewer is mostly chance.
                        format: int32
                        maximum: 1000000000
                        minimum: 1
                        type: integer
                      openDuration:
                        description: |-
                          How long an open Classic breaker rejects calls before it probes. If dial errors
                          opened it, the first successful background dial ends the wait. Default: 30s,
                          about the time that a pod takes to be replaced, or `maxOpenDuration` if that
                          is shorter.
                        maxLength: 20
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration such as 500ms, 2s or
                            1h30m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                            && duration(self) > duration('0s')
                      quorumPercent:
                        description: |-
                          The share of pods whose own breakers must open before a `Fleet` does. It
                          takes at least two pods, on two nodes if the policy has them. Default: 20.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                      scope:
                        description: |-
                          With `Fleet`, a quorum of open breakers opens those of all the policy's
                          pods, and only a few pods probe. Default: `Pod`, where each decides alone.
                        enum:
                        - Pod
                        - Fleet
                        type: string
                      slowCallDuration:
                        description: |-
                          Calls that take longer than this are slow. Default: none, which turns the
                          slow-call rule off, since no one value suits every dependency.
                        maxLength: 20
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration such as 500ms, 2s or
                            1h30m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                            && duration(self) > duration('0s')
                      slowCallRatePercent:
                        description: |-
                          The share of slow calls in the window at which the breaker opens.
                          Default: 80, above the failure rate because slow calls still succeed.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                      strategy:
                        description: |-
                          `Adaptive` judges each operation and address by itself, rejects only what keeps
                          failing, and comes back with the first success. `Classic` is one breaker for all
                          calls, with a fixed open time. Default: `Classic` if the policy writes
                          `openDuration`, `maxOpenDuration`, `halfOpenProbes`, `successThreshold`,
                          `consecutiveFailures` or `scope: Fleet`, and otherwise `Adaptive`.
                        enum:
                        - Adaptive
                        - Classic
                        type: string
                      successThreshold:
                        description: |-
                          The successful probes that close a Classic breaker; one failure reopens it.
                          Default: 3, so that one lucky call does not.
                        format: int32
                        maximum: 1000
                        minimum: 1
                        type: integer
                      window:
                        description: |-
                          How far back calls are counted. Default: 10s, so that earlier successes do
                          not hide an outage for long.
                        maxLength: 20
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration such as 500ms, 2s or
                            1h30m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                            && duration(self) > duration('0s')
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .scope
                      message: Fleet needs strategy Classic
                      rule: '!has(self.strategy) || self.strategy != ''Adaptive''
                        || !has(self.scope) || self.scope != ''Fleet'''
                    - fieldPath: .strategy
                      message: openDuration, maxOpenDuration, halfOpenProbes and successThreshold
                        need strategy Classic
                      rule: '!has(self.strategy) || self.strategy != ''Adaptive''
                        || !(has(self.openDuration) || has(self.maxOpenDuration) ||
                        has(self.halfOpenProbes) || has(self.successThreshold))'
                    - fieldPath: .maxOpenDuration
                      message: maxOpenDuration must not be shorter than openDuration
                      rule: '!has(self.openDuration) || !has(self.maxOpenDuration)
                        || duration(self.openDuration) <= duration(self.maxOpenDuration)'
                  retry:
                    description: Which failed attempts are repeated, and when.
                    properties:
                      budget:
                        description: |-
                          Caps each pod's retries and hedges to the dependency over 10s, so that they
                          cannot multiply an overload.
                        properties:
                          minPerSecond:
                            description: |-
                              Retries allowed each second on top of `percent`. Default: 10, so that a
                              quiet caller can still retry.
                            format: int32
                            maximum: 1000000
                            minimum: 0
                            type: integer
                          percent:
                            description: |-
                              Retries allowed for every 100 calls. Default: 20, so that a failing
                              dependency sees at most a fifth more load.
                            format: int32
                            maximum: 10000
                            minimum: 0
                            type: integer
                        type: object
                      grpcCodes:
                        description: |-
                          gRPC statuses that are retried; `[]` means none. Default: Unavailable, the
                          one that gRPC defines as transient.
                        items:
                          description: GRPCCode is a gRPC status other than OK, such
                            as Unavailable or UNAVAILABLE.
                          enum:
                          - Canceled
                          - Unknown
                          - InvalidArgument
                          - DeadlineExceeded
                          - NotFound
                          - AlreadyExists
                          - PermissionDenied
                          - ResourceExhausted
                          - FailedPrecondition
                          - Aborted
                          - OutOfRange
                          - Unimplemented
                          - Internal
                          - Unavailable
                          - DataLoss
                          - Unauthenticated
                          - CANCELLED
                          - UNKNOWN
                          - INVALID_ARGUMENT
                          - DEADLINE_EXCEEDED
                          - NOT_FOUND
                          - ALREADY_EXISTS
                          - PERMISSION_DENIED
                          - RESOURCE_EXHAUSTED
                          - FAILED_PRECONDITION
                          - ABORTED
                          - OUT_OF_RANGE
                          - UNIMPLEMENTED
                          - INTERNAL
                          - UNAVAILABLE
                          - DATA_LOSS
                          - UNAUTHENTICATED
                          type: string
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      idempotencyHeader:
                        description: |-
                          Requests that carry this header, such as `Idempotency-Key`, may be sent
                          again whatever their method. Default: none, since only the server's owner
                          knows whether it honours the header.
                        maxLength: 128
                        pattern: ^[-_.a-zA-Z0-9]+$
                        type: string
                      initialDelay:
                        description: 'The wait before the first retry. Default: 100ms,
                          short enough to go unnoticed.'
                        maxLength: 20
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration such as 500ms, 2s or
                            1h30m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                            && duration(self) > duration('0s')
                      jitterPercent:
                        description: |-
                          Adds a random 0 to this percentage to each wait. Default: 50, so that
                          callers who failed together do not return together.
                        format: int32
                        maximum: 100
                        minimum: 0
                        type: integer
                      maxAttempts:
                        description: |-
                          Attempts in all, including the first; 1 turns retries off. Default: 3,
                          which outlasts one bad pod; 1 for the BestEffort tier.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                      maxBodySize:
                        description: |-
                          The largest request body that is kept for a retry, up to the 32Mi that all
                          of an agent's calls share. Larger ones are streamed and sent once.
                          Default: 1Mi, which fits most API calls.
                        pattern: ^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$
                        x-kubernetes-int-or-string: true
                      maxDelay:
                        description: |-
                          The longest wait between attempts, before jitter. A written value also
                          lets a call wait out a `Retry-After` of that length. Default: 5s, a third of
                          the default `total`, or `initialDelay` if that is longer.
                        maxLength: 20
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration such as 500ms, 2s or
                            1h30m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                            && duration(self) > duration('0s')
                      methods:
                        description: |-
                          Methods that may be sent again after the server may have seen them. A call
                          that was provably never sent is always retried. Default: GET, HEAD and
                          OPTIONS, so that no write is repeated.
                        items:
                          description: Method is an HTTP method in upper case.
                          maxLength: 32
                          pattern: ^[A-Z][-_A-Z]*$
                          type: string
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      multiplier:
                        description: |-
                          The factor by which each wait exceeds the last; 1 keeps it constant.
                          Default: 2, so that pressure halves with each retry.
                        maximum: 100
                        minimum: 1
                        type: number
                      statusCodes:
                        description: |-
                          HTTP statuses that are retried, besides dial errors, resets and attempt
                          timeouts; `[]` means none. Default: 429, 502, 503 and 504, which say "not
                          now", whereas a 500 usually repeats.
                        items:
                          description: StatusCode is an HTTP status that reports an
                            error.
                          format: int32
                          maximum: 599
                          minimum: 400
                          type: integer
                        maxItems: 200
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .maxDelay
                      message: maxDelay must not be shorter than initialDelay
                      rule: '!has(self.initialDelay) || !has(self.maxDelay) || duration(self.initialDelay)
                        <= duration(self.maxDelay)'
                  timeouts:
                    description: How long a call may take.
                    properties:
                      connect:
                        description: |-
                          The limit on dialling and the TLS handshake, for each attempt.
                          Default: 2s, which allows for one lost SYN.
                        maxLength: 20
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration such as 500ms, 2s or
                            1h30m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                            && duration(self) > duration('0s')
                      idle:
                        description: |-
                          The longest silence within a body. Established streams and responses of
                          unknown length obey only a written value, and TCP only one written on the
                          dependency. Default: 5m, which frees what a dead peer holds.
                        maxLength: 20
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration such as 500ms, 2s or
                            1h30m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                            && duration(self) > duration('0s')
                      response:
                        description: |-
                          The dependency's longest silence before each attempt's response headers. On TCP, its silence
                          while it owes an answer: only if written on the dependency, and not under the app's own TLS.
                          Default: 10s, long enough to spare healthy calls. A written `total` above
                          15s lifts that default, so that one attempt can use the time.
                        maxLength: 20
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration such as 500ms, 2s or
                            1h30m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                            && duration(self) > duration('0s')
                      total:
                        description: |-
                          The whole call: queueing, attempts and backoff. A written value is absolute
                          and includes bodies. Default: 15s, not counting time in a body, so that
                          large transfers are not cut. A default or profile value grows to fit a
                          longer written `connect` or `response`.
                        maxLength: 20
                        type: string
                        x-kubernetes-validations:
                        - message: must be a positive duration such as 500ms, 2s or
                            1h30m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                            && duration(self) > duration('0s')
                    type: object
                type: object
              namespaceSelector:
                description: |-
                  The namespaces whose policies inherit these values. Where several objects select
                  one, each value comes from the first that writes it: one with a selector before one
                  without, then the older. Default: all namespaces.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the operator observes.
            properties:
              conditions:
                description: Ready, and while it is true, Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that this status describes; -1 until the
                  operator has seen the object.
                format: int64
                type: integer
              policies:
                description: The number of policies in the selected namespaces.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
