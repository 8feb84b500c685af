# Generated from config/default by hack/install-yaml.sh. DO NOT EDIT.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
    pod-security.kubernetes.io/enforce: restricted
  name: breakwater-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/part-of: breakwater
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/part-of: breakwater
  name: resiliencepolicies.breakwater.dev
spec:
  group: breakwater.dev
  names:
    kind: ResiliencePolicy
    listKind: ResiliencePolicyList
    plural: resiliencepolicies
    shortNames:
    - rp
    singular: resiliencepolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Enforced")].status
      name: Enforced
      type: string
    - jsonPath: .status.agents
      name: Agents
      type: string
    - jsonPath: .status.open
      name: Open
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Enforced")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Enforced")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ResiliencePolicy gives the pods that it selects timeouts, retries, circuit
          breakers, bulkheads and fallbacks for their calls to each dependency.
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
            description: The pods to protect, and the rules for their calls.
            properties:
              agent:
                description: How the agent is added to pods. A change takes effect
                  in new pods.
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
              allServices:
                description: |-
                  Makes a dependency of every TCP port of every Service that it selects, also of those
                  made later. `{}` selects this namespace's. A dependency that is named wins.
                  Default: none.
                properties:
                  namespaces:
                    description: 'The namespaces of the Services. Default: the policy''s.'
                    items:
                      description: NamespaceName is the name of a namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: set
                  selector:
                    description: 'The labels of the Services. Default: all of them.'
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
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
              defaults:
                description: |-
                  Rules for every dependency. A dependency's own values, tier and profile
                  override them field by field.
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
              dependencies:
                description: |-
                  What the pods call. Traffic to anything else is untouched. A policy holds
                  at most 100 dependencies, 256 routes and 128 KiB of static bodies.
                items:
                  description: Dependency is one target and the rules for calls to
                    it.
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
                        rule: '!has(self.maxConcurrent) || !has(self.adaptive) ||
                          !has(self.adaptive.minConcurrent) || self.adaptive.minConcurrent
                          <= self.maxConcurrent'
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
                            description: GRPCCode is a gRPC status other than OK,
                              such as Unavailable or UNAVAILABLE.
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
                            description: StatusCode is an HTTP status that reports
                              an error.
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                              && duration(self) > duration('0s')
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .scope
                        message: Fleet needs strategy Classic
                        rule: '!has(self.strategy) || self.strategy != ''Adaptive''
                          || !has(self.scope) || self.scope != ''Fleet'''
                      - fieldPath: .strategy
                        message: openDuration, maxOpenDuration, halfOpenProbes and
                          successThreshold need strategy Classic
                        rule: '!has(self.strategy) || self.strategy != ''Adaptive''
                          || !(has(self.openDuration) || has(self.maxOpenDuration)
                          || has(self.halfOpenProbes) || has(self.successThreshold))'
                      - fieldPath: .maxOpenDuration
                        message: maxOpenDuration must not be shorter than openDuration
                        rule: '!has(self.openDuration) || !has(self.maxOpenDuration)
                          || duration(self.openDuration) <= duration(self.maxOpenDuration)'
                    connections:
                      description: |-
                        Who uses a connection to an HTTP dependency. With `PerCaller` it belongs to one
                        of the app's connections, and what happens to one happens to the other. `Shared`
                        pools them, which saves handshakes for an app that connects for each call. It is
                        unsafe if the server ties a login or other state to a connection. Default:
                        `PerCaller`, or `Shared` with `loadBalancing: Endpoints`.
                      enum:
                      - PerCaller
                      - Shared
                      type: string
                    fallback:
                      description: |-
                        Answers for a call that is rejected or finally fails, tried in the order
                        failover, cache, queue, static. Default: none, so the caller gets the error.
                      properties:
                        cache:
                          description: |-
                            Answers GET and HEAD with the last good answer to the same request; `{}`
                            takes the defaults. Default: none.
                          properties:
                            ignoreHeaders:
                              description: |-
                                Request headers that do not change the answer. Default: none. Tracing,
                                request-id, conditional and connection headers are always ignored. Every
                                other header is part of the key, so that callers never share answers by
                                accident. One that an answer's `Vary` names is never ignored.
                              items:
                                description: HeaderName is the name of an HTTP header,
                                  in any case.
                                maxLength: 128
                                pattern: ^[-_.a-zA-Z0-9]+$
                                type: string
                              maxItems: 64
                              type: array
                              x-kubernetes-list-type: atomic
                            maxSize:
                              description: |-
                                The memory that the dependency's cache may use in each pod, up to 1Gi.
                                Default: 8Mi, small beside the agent's limit.
                              pattern: ^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$
                              x-kubernetes-int-or-string: true
                            maxStale:
                              description: |-
                                The age beyond which an answer is not used, counting the `Age` that it came
                                with. `stale-if-error` can shorten that, and never lengthens it. Default:
                                10m, which outlasts a rollback.
                              maxLength: 20
                              type: string
                              x-kubernetes-validations:
                              - message: must be a positive duration such as 500ms,
                                  2s or 1h30m
                                rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                                  && duration(self) > duration('0s')
                          type: object
                        failover:
                          description: |-
                            A second target, with a breaker of its own. It takes a write only if that
                            was never sent. Default: none.
                          properties:
                            host:
                              description: |-
                                A DNS name, a wildcard such as `*.example.com`, an IP address, or a range such as
                                `10.4.0.0/24`, with no scheme or port.
                              maxLength: 253
                              pattern: ^((\*\.)?[-_a-zA-Z0-9]+(\.[-_a-zA-Z0-9]+)*\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*|[0-9a-fA-F:.]+/[0-9]{1,3})$
                              type: string
                            port:
                              description: 'The port to dial. Default: the dependency''s.'
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            service:
                              description: A Service, whichever of its names or addresses
                                the app uses.
                              properties:
                                name:
                                  description: The Service's name.
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                namespace:
                                  description: 'The Service''s namespace. Default:
                                    the policy''s.'
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .host
                            message: a wildcard host has no address to fail over to
                            rule: '!has(self.host) || !self.host.startsWith(''*'')'
                          - message: needs exactly one of service and host
                            rule: has(self.service) != has(self.host)
                        queue:
                          description: |-
                            Stores a write that was never sent, or is idempotent, answers 202, and
                            delivers it later, at least once. On routes only, and not for gRPC.
                            Default: none.
                          properties:
                            caSecret:
                              description: |-
                                A Secret whose `ca.crt` holds the broker's roots. It makes TLS compulsory.
                                Default: the public roots.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            clientCertSecret:
                              description: |-
                                A Secret whose `tls.crt` and `tls.key` identify the agent to the broker.
                                It makes TLS compulsory. Default: none.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            credentialsSecret:
                              description: |-
                                A Secret with `username` and `password`, `token`, or `nats.creds`. New
                                contents serve the next connection; a new name needs new pods. Default: no
                                login.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            deliveriesPerSecond:
                              description: |-
                                The most deliveries that each pod starts in a second. Default: 20, which
                                spares a dependency that has just come back.
                              format: int32
                              maximum: 500
                              minimum: 1
                              type: integer
                            dropHeaders:
                              description: |-
                                Headers that are not stored, so that deliveries go without them. Name only
                                those that the dependency does not need. Default: none.
                              items:
                                description: HeaderName is the name of an HTTP header,
                                  in any case.
                                maxLength: 128
                                pattern: ^[-_.a-zA-Z0-9]+$
                                type: string
                              maxItems: 32
                              type: array
                              x-kubernetes-list-type: atomic
                            keepHeaders:
                              description: |-
                                Headers to store although they look like credentials, such as
                                Authorization. Whoever can read the streams can then read them. Default:
                                none. A write with such a header is not queued unless this list or
                                `dropHeaders` names it.
                              items:
                                description: HeaderName is the name of an HTTP header,
                                  in any case.
                                maxLength: 128
                                pattern: ^[-_.a-zA-Z0-9]+$
                                type: string
                              maxItems: 32
                              type: array
                              x-kubernetes-list-type: atomic
                            maxAge:
                              description: 'How long a write waits before it becomes
                                a dead letter. Default: 24h.'
                              maxLength: 20
                              type: string
                              x-kubernetes-validations:
                              - message: must be a positive duration such as 500ms,
                                  2s or 1h30m
                                rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                                  && duration(self) > duration('0s')
                            maxBodySize:
                              description: |-
                                The largest body that is stored, up to 8Mi. Default: 512Ki, which with any
                                head fits a broker's usual `max_payload`.
                              pattern: ^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$
                              x-kubernetes-int-or-string: true
                            maxSize:
                              description: |-
                                What each of the two streams may hold. A full one refuses new writes and
                                keeps the old. Default: 256Mi.
                              pattern: ^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$
                              x-kubernetes-int-or-string: true
                            stream:
                              description: |-
                                Names the streams `<stream>_pending` and `<stream>_dead`. Set it to keep
                                them through a rename, or to part clusters that share a NATS account.
                                Default: `<namespace>_<policy>_<dependency>`, with `~` for each dot.
                              maxLength: 200
                              pattern: ^[-_~a-zA-Z0-9]+$
                              type: string
                            url:
                              description: |-
                                The broker, as `nats://host:port` or `tls://host:port`, or several of one
                                cluster with commas between them. It cannot hold credentials.
                              maxLength: 1024
                              pattern: ^(nats|tls)://([-_.a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(,(nats|tls)://([-_.a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?)*$
                              type: string
                          required:
                          - url
                          type: object
                        static:
                          description: |-
                            A fixed answer. On a dependency it answers GET and HEAD only. On a route it
                            answers whatever the route matches, gRPC included. Default: none.
                          properties:
                            body:
                              description: 'The body, as text. Default: empty.'
                              maxLength: 131072
                              type: string
                            bodyBase64:
                              description: The body, in base64. For gRPC, the one
                                response message, without framing.
                              maxLength: 174764
                              minLength: 4
                              pattern: ^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$
                              type: string
                            headers:
                              additionalProperties:
                                description: HeaderValue is the value of an HTTP header.
                                maxLength: 4096
                                pattern: ^[^\x00-\x08\x0a-\x1f\x7f]*$
                                type: string
                              description: 'Response headers, other than those that
                                frame a message. Default: none.'
                              maxProperties: 32
                              type: object
                            status:
                              description: 'The HTTP status. Default: 200.'
                              format: int32
                              maximum: 599
                              minimum: 200
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: needs at most one of body and bodyBase64
                            rule: '!has(self.body) || !has(self.bodyBase64)'
                          - fieldPath: .status
                            message: statuses 204, 205 and 304 have no body
                            rule: '!has(self.status) || !(self.status in [204, 205,
                              304]) || !(has(self.body) && size(self.body) > 0 ||
                              has(self.bodyBase64))'
                      type: object
                    fault:
                      description: |-
                        Injects errors or delays beneath retries and the breaker, to test the policy
                        and the app. Default: none.
                      properties:
                        delay:
                          description: Holds the attempt back for this long, which
                            counts against its timeouts.
                          maxLength: 20
                          type: string
                          x-kubernetes-validations:
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                              && duration(self) > duration('0s')
                        percent:
                          description: |-
                            The share of attempts that the fault strikes, each by itself. On a route, 0
                            turns the dependency's fault off.
                          maximum: 100
                          minimum: 0
                          type: number
                        status:
                          description: |-
                            Answers the attempt with this status, and sends nothing. A gRPC call gets
                            the matching code, such as Unavailable for 503.
                          format: int32
                          maximum: 599
                          minimum: 400
                          type: integer
                        until:
                          description: |-
                            When the fault ends, such as `2030-01-02T15:04:05Z`. It is required so that
                            a forgotten fault ends by itself.
                          format: date-time
                          maxLength: 40
                          type: string
                      required:
                      - percent
                      - until
                      type: object
                      x-kubernetes-validations:
                      - message: needs exactly one of status and delay
                        rule: has(self.status) != has(self.delay)
                    hedge:
                      description: |-
                        Sends a second attempt if the first is slow, and takes the first good answer.
                        Only calls that are safe to retry are hedged, and the retry budget pays.
                        Default: none, since it adds load.
                      properties:
                        delay:
                          description: How long the first attempt may be unanswered
                            before the second is sent.
                          maxLength: 20
                          type: string
                          x-kubernetes-validations:
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                              && duration(self) > duration('0s')
                        disabled:
                          description: 'On a route, turns the dependency''s hedge
                            off. Default: false.'
                          type: boolean
                        percentile:
                          description: |-
                            Takes the delay from the route's recent latency in each pod: 95 hedges the
                            slowest twentieth of calls. Nothing is hedged before 50 calls were measured.
                          maximum: 99.9
                          minimum: 50
                          type: number
                      type: object
                      x-kubernetes-validations:
                      - message: 'needs exactly one of delay, percentile and disabled:
                          true'
                        rule: '(has(self.delay) ? 1 : 0) + (has(self.percentile) ?
                          1 : 0) + (has(self.disabled) && self.disabled ? 1 : 0) ==
                          1'
                    host:
                      description: |-
                        A DNS name, a wildcard such as `*.example.com`, an IP address, or a range such as
                        `10.4.0.0/24`, with no scheme or port.
                      maxLength: 253
                      pattern: ^((\*\.)?[-_a-zA-Z0-9]+(\.[-_a-zA-Z0-9]+)*\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*|[0-9a-fA-F:.]+/[0-9]{1,3})$
                      type: string
                    loadBalancing:
                      description: |-
                        Who picks the Service's pod. With `Endpoints` the agent does, by load, and
                        ejects pods that fail or are slow. Default: `ClusterIP`, which leaves it to
                        the node.
                      enum:
                      - ClusterIP
                      - Endpoints
                      type: string
                    localPort:
                      description: |-
                        Also serves the dependency on 127.0.0.1 at this port, for apps that are
                        pointed at it. Ports 14300 to 14309 are the agent's own. Default: none.
                      format: int32
                      maximum: 65535
                      minimum: 1024
                      type: integer
                      x-kubernetes-validations:
                      - message: ports 14300 to 14309 are the agent's own
                        rule: self < 14300 || self > 14309
                    name:
                      description: The name in status, metrics, logs and the override
                        annotation.
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    port:
                      description: The port that the app dials. Write this or `ports`.
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    ports:
                      description: |-
                        Several ports that share the dependency's rules and limits: numbers, or the names of a
                        Service's ports.
                      items:
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be from 1 to 65535, or the name of a Service's
                            port
                          rule: type(self) in [string] || self >= 1 && self <= 65535
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    profile:
                      description: |-
                        A preset for the connect, response and total timeouts: `Internal` 500ms,
                        1s, 3s; `Database` 500ms, 500ms, 2s; `External` 2s, 5s, 15s; `LongRunning`
                        2s, 10m, 15m. Default: none.
                      enum:
                      - Internal
                      - Database
                      - External
                      - LongRunning
                      type: string
                    protocol:
                      description: |-
                        `HTTP` covers HTTP/1.x, h2c, gRPC and WebSocket, and makes each request a
                        call. `TCP` makes each connection a call. Default: `HTTP`; traffic that
                        turns out to be TLS or another protocol is handled as TCP.
                      enum:
                      - HTTP
                      - TCP
                      type: string
                    rateLimit:
                      description: 'Bounds how often each pod calls the dependency.
                        Default: none.'
                      properties:
                        burst:
                          description: |-
                            The calls that may start at once after a quiet spell. Default: `perSecond`,
                            rounded up, so that calls need not be evenly spaced within a second.
                          format: int32
                          maximum: 1000000
                          minimum: 1
                          type: integer
                        maxWait:
                          description: |-
                            How long a call may wait for its turn. One whose turn would come later is
                            rejected at once. Default: no wait, since a waiting caller holds a thread.
                          maxLength: 20
                          type: string
                          x-kubernetes-validations:
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                              && duration(self) > duration('0s')
                        perSecond:
                          description: |-
                            The calls, or TCP connections, that each pod may start in a second, over
                            time. A call counts once, whatever its retries. 0.5 is one every 2s.
                          exclusiveMinimum: true
                          maximum: 1000000
                          minimum: 0
                          type: number
                      required:
                      - perSecond
                      type: object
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
                            description: GRPCCode is a gRPC status other than OK,
                              such as Unavailable or UNAVAILABLE.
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
                          description: 'The wait before the first retry. Default:
                            100ms, short enough to go unnoticed.'
                          maxLength: 20
                          type: string
                          x-kubernetes-validations:
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                            description: StatusCode is an HTTP status that reports
                              an error.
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
                    routes:
                      description: |-
                        Requests with rules of their own. The first route that matches wins. All
                        routes share the dependency's rate limit, bulkhead and retry budget.
                      items:
                        description: Route gives some requests rules of their own.
                        properties:
                          circuitBreaker:
                            description: |-
                              Gives the route breakers of its own, which override the dependency's rules
                              field by field and always decide in each pod alone. Default: the dependency's
                              breakers judge the route, as one operation if they are Adaptive.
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
                                  description: GRPCCode is a gRPC status other than
                                    OK, such as Unavailable or UNAVAILABLE.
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
                                  description: StatusCode is an HTTP status that reports
                                    an error.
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
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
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
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
                                  rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                                    && duration(self) > duration('0s')
                              slowCallDuration:
                                description: |-
                                  Calls that take longer than this are slow. Default: none, which turns the
                                  slow-call rule off, since no one value suits every dependency.
                                maxLength: 20
                                type: string
                                x-kubernetes-validations:
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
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
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
                                  rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                                    && duration(self) > duration('0s')
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .strategy
                              message: openDuration, maxOpenDuration, halfOpenProbes
                                and successThreshold need strategy Classic
                              rule: '!has(self.strategy) || self.strategy != ''Adaptive''
                                || !(has(self.openDuration) || has(self.maxOpenDuration)
                                || has(self.halfOpenProbes) || has(self.successThreshold))'
                            - fieldPath: .maxOpenDuration
                              message: maxOpenDuration must not be shorter than openDuration
                              rule: '!has(self.openDuration) || !has(self.maxOpenDuration)
                                || duration(self.openDuration) <= duration(self.maxOpenDuration)'
                          fallback:
                            description: |-
                              Overrides the dependency's fallbacks: `failover` and `static` each as a
                              whole, `cache` field by field. Only a route has a `queue`.
                            properties:
                              cache:
                                description: |-
                                  Answers GET and HEAD with the last good answer to the same request; `{}`
                                  takes the defaults. Default: none.
                                properties:
                                  ignoreHeaders:
                                    description: |-
                                      Request headers that do not change the answer. Default: none. Tracing,
                                      request-id, conditional and connection headers are always ignored. Every
                                      other header is part of the key, so that callers never share answers by
                                      accident. One that an answer's `Vary` names is never ignored.
                                    items:
                                      description: HeaderName is the name of an HTTP
                                        header, in any case.
                                      maxLength: 128
                                      pattern: ^[-_.a-zA-Z0-9]+$
                                      type: string
                                    maxItems: 64
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  maxSize:
                                    description: |-
                                      The memory that the dependency's cache may use in each pod, up to 1Gi.
                                      Default: 8Mi, small beside the agent's limit.
                                    pattern: ^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$
                                    x-kubernetes-int-or-string: true
                                  maxStale:
                                    description: |-
                                      The age beyond which an answer is not used, counting the `Age` that it came
                                      with. `stale-if-error` can shorten that, and never lengthens it. Default:
                                      10m, which outlasts a rollback.
                                    maxLength: 20
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a positive duration such as
                                        500ms, 2s or 1h30m
                                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                                        && duration(self) > duration('0s')
                                type: object
                              failover:
                                description: |-
                                  A second target, with a breaker of its own. It takes a write only if that
                                  was never sent. Default: none.
                                properties:
                                  host:
                                    description: |-
                                      A DNS name, a wildcard such as `*.example.com`, an IP address, or a range such as
                                      `10.4.0.0/24`, with no scheme or port.
                                    maxLength: 253
                                    pattern: ^((\*\.)?[-_a-zA-Z0-9]+(\.[-_a-zA-Z0-9]+)*\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*|[0-9a-fA-F:.]+/[0-9]{1,3})$
                                    type: string
                                  port:
                                    description: 'The port to dial. Default: the dependency''s.'
                                    format: int32
                                    maximum: 65535
                                    minimum: 1
                                    type: integer
                                  service:
                                    description: A Service, whichever of its names
                                      or addresses the app uses.
                                    properties:
                                      name:
                                        description: The Service's name.
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      namespace:
                                        description: 'The Service''s namespace. Default:
                                          the policy''s.'
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                    required:
                                    - name
                                    type: object
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .host
                                  message: a wildcard host has no address to fail
                                    over to
                                  rule: '!has(self.host) || !self.host.startsWith(''*'')'
                                - message: needs exactly one of service and host
                                  rule: has(self.service) != has(self.host)
                              queue:
                                description: |-
                                  Stores a write that was never sent, or is idempotent, answers 202, and
                                  delivers it later, at least once. On routes only, and not for gRPC.
                                  Default: none.
                                properties:
                                  caSecret:
                                    description: |-
                                      A Secret whose `ca.crt` holds the broker's roots. It makes TLS compulsory.
                                      Default: the public roots.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    type: string
                                  clientCertSecret:
                                    description: |-
                                      A Secret whose `tls.crt` and `tls.key` identify the agent to the broker.
                                      It makes TLS compulsory. Default: none.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    type: string
                                  credentialsSecret:
                                    description: |-
                                      A Secret with `username` and `password`, `token`, or `nats.creds`. New
                                      contents serve the next connection; a new name needs new pods. Default: no
                                      login.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    type: string
                                  deliveriesPerSecond:
                                    description: |-
                                      The most deliveries that each pod starts in a second. Default: 20, which
                                      spares a dependency that has just come back.
                                    format: int32
                                    maximum: 500
                                    minimum: 1
                                    type: integer
                                  dropHeaders:
                                    description: |-
                                      Headers that are not stored, so that deliveries go without them. Name only
                                      those that the dependency does not need. Default: none.
                                    items:
                                      description: HeaderName is the name of an HTTP
                                        header, in any case.
                                      maxLength: 128
                                      pattern: ^[-_.a-zA-Z0-9]+$
                                      type: string
                                    maxItems: 32
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  keepHeaders:
                                    description: |-
                                      Headers to store although they look like credentials, such as
                                      Authorization. Whoever can read the streams can then read them. Default:
                                      none. A write with such a header is not queued unless this list or
                                      `dropHeaders` names it.
                                    items:
                                      description: HeaderName is the name of an HTTP
                                        header, in any case.
                                      maxLength: 128
                                      pattern: ^[-_.a-zA-Z0-9]+$
                                      type: string
                                    maxItems: 32
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  maxAge:
                                    description: 'How long a write waits before it
                                      becomes a dead letter. Default: 24h.'
                                    maxLength: 20
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a positive duration such as
                                        500ms, 2s or 1h30m
                                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                                        && duration(self) > duration('0s')
                                  maxBodySize:
                                    description: |-
                                      The largest body that is stored, up to 8Mi. Default: 512Ki, which with any
                                      head fits a broker's usual `max_payload`.
                                    pattern: ^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$
                                    x-kubernetes-int-or-string: true
                                  maxSize:
                                    description: |-
                                      What each of the two streams may hold. A full one refuses new writes and
                                      keeps the old. Default: 256Mi.
                                    pattern: ^[0-9]{1,12}(\.[0-9]{1,3})?(m|k|M|G|Ki|Mi|Gi)?$
                                    x-kubernetes-int-or-string: true
                                  stream:
                                    description: |-
                                      Names the streams `<stream>_pending` and `<stream>_dead`. Set it to keep
                                      them through a rename, or to part clusters that share a NATS account.
                                      Default: `<namespace>_<policy>_<dependency>`, with `~` for each dot.
                                    maxLength: 200
                                    pattern: ^[-_~a-zA-Z0-9]+$
                                    type: string
                                  url:
                                    description: |-
                                      The broker, as `nats://host:port` or `tls://host:port`, or several of one
                                      cluster with commas between them. It cannot hold credentials.
                                    maxLength: 1024
                                    pattern: ^(nats|tls)://([-_.a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?(,(nats|tls)://([-_.a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?)*$
                                    type: string
                                required:
                                - url
                                type: object
                              static:
                                description: |-
                                  A fixed answer. On a dependency it answers GET and HEAD only. On a route it
                                  answers whatever the route matches, gRPC included. Default: none.
                                properties:
                                  body:
                                    description: 'The body, as text. Default: empty.'
                                    maxLength: 131072
                                    type: string
                                  bodyBase64:
                                    description: The body, in base64. For gRPC, the
                                      one response message, without framing.
                                    maxLength: 174764
                                    minLength: 4
                                    pattern: ^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$
                                    type: string
                                  headers:
                                    additionalProperties:
                                      description: HeaderValue is the value of an
                                        HTTP header.
                                      maxLength: 4096
                                      pattern: ^[^\x00-\x08\x0a-\x1f\x7f]*$
                                      type: string
                                    description: 'Response headers, other than those
                                      that frame a message. Default: none.'
                                    maxProperties: 32
                                    type: object
                                  status:
                                    description: 'The HTTP status. Default: 200.'
                                    format: int32
                                    maximum: 599
                                    minimum: 200
                                    type: integer
                                type: object
                                x-kubernetes-validations:
                                - message: needs at most one of body and bodyBase64
                                  rule: '!has(self.body) || !has(self.bodyBase64)'
                                - fieldPath: .status
                                  message: statuses 204, 205 and 304 have no body
                                  rule: '!has(self.status) || !(self.status in [204,
                                    205, 304]) || !(has(self.body) && size(self.body)
                                    > 0 || has(self.bodyBase64))'
                            type: object
                          fault:
                            description: Replaces the dependency's fault.
                            properties:
                              delay:
                                description: Holds the attempt back for this long,
                                  which counts against its timeouts.
                                maxLength: 20
                                type: string
                                x-kubernetes-validations:
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
                                  rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                                    && duration(self) > duration('0s')
                              percent:
                                description: |-
                                  The share of attempts that the fault strikes, each by itself. On a route, 0
                                  turns the dependency's fault off.
                                maximum: 100
                                minimum: 0
                                type: number
                              status:
                                description: |-
                                  Answers the attempt with this status, and sends nothing. A gRPC call gets
                                  the matching code, such as Unavailable for 503.
                                format: int32
                                maximum: 599
                                minimum: 400
                                type: integer
                              until:
                                description: |-
                                  When the fault ends, such as `2030-01-02T15:04:05Z`. It is required so that
                                  a forgotten fault ends by itself.
                                format: date-time
                                maxLength: 40
                                type: string
                            required:
                            - percent
                            - until
                            type: object
                            x-kubernetes-validations:
                            - message: needs exactly one of status and delay
                              rule: has(self.status) != has(self.delay)
                          hedge:
                            description: Replaces the dependency's hedge.
                            properties:
                              delay:
                                description: How long the first attempt may be unanswered
                                  before the second is sent.
                                maxLength: 20
                                type: string
                                x-kubernetes-validations:
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
                                  rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                                    && duration(self) > duration('0s')
                              disabled:
                                description: 'On a route, turns the dependency''s
                                  hedge off. Default: false.'
                                type: boolean
                              percentile:
                                description: |-
                                  Takes the delay from the route's recent latency in each pod: 95 hedges the
                                  slowest twentieth of calls. Nothing is hedged before 50 calls were measured.
                                maximum: 99.9
                                minimum: 50
                                type: number
                            type: object
                            x-kubernetes-validations:
                            - message: 'needs exactly one of delay, percentile and
                                disabled: true'
                              rule: '(has(self.delay) ? 1 : 0) + (has(self.percentile)
                                ? 1 : 0) + (has(self.disabled) && self.disabled ?
                                1 : 0) == 1'
                          idempotent:
                            description: |-
                              Declares that the server may get these requests twice, so they can be
                              retried, hedged and queued whatever their method. Default: false, so that no
                              write is repeated.
                            type: boolean
                          match:
                            description: 'The requests that belong to the route. Default:
                              all of them.'
                            properties:
                              headers:
                                description: 'Headers, or gRPC metadata, that the
                                  request must have. Default: none.'
                                items:
                                  description: HeaderMatch is a header that a request
                                    must have.
                                  properties:
                                    name:
                                      description: The header's name, in any case.
                                      maxLength: 128
                                      pattern: ^[-_.a-zA-Z0-9]+$
                                      type: string
                                    value:
                                      description: 'Its whole value. Default: any.'
                                      maxLength: 256
                                      type: string
                                  required:
                                  - name
                                  type: object
                                maxItems: 8
                                type: array
                                x-kubernetes-list-type: atomic
                              methods:
                                description: 'HTTP methods, in upper case. Default:
                                  any method.'
                                items:
                                  description: Method is an HTTP method in upper case.
                                  maxLength: 32
                                  pattern: ^[A-Z][-_A-Z]*$
                                  type: string
                                maxItems: 16
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                              path:
                                description: |-
                                  The whole path, in which `{name}` stands for any one segment, as in
                                  `/accounts/{id}/quote`. Paths are compared as a server would decode them. Default: any path.
                                maxLength: 1024
                                pattern: ^/[^?#\s]*$
                                type: string
                              pathPrefix:
                                description: |-
                                  Whole path segments: `/v1` matches `/v1` and `/v1/a` but not `/v10`. For
                                  gRPC, `/package.Service` or `/package.Service/Method`. Default: any path.
                                maxLength: 1024
                                pattern: ^/[^?#\s]*$
                                type: string
                              query:
                                description: 'Query parameters that the request must
                                  have. Default: none.'
                                items:
                                  description: QueryMatch is a query parameter that
                                    a request must have.
                                  properties:
                                    name:
                                      description: The parameter's name, decoded.
                                      maxLength: 128
                                      minLength: 1
                                      type: string
                                    value:
                                      description: 'Its whole value, decoded. Default:
                                        any.'
                                      maxLength: 256
                                      type: string
                                  required:
                                  - name
                                  type: object
                                maxItems: 8
                                type: array
                                x-kubernetes-list-type: atomic
                            type: object
                            x-kubernetes-validations:
                            - message: takes one of path and pathPrefix, not both
                              rule: '!has(self.path) || !has(self.pathPrefix)'
                          name:
                            description: The name in status, metrics, logs and the
                              override annotation.
                            maxLength: 63
                            pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                            type: string
                          retry:
                            description: |-
                              Overrides the dependency's retry rules, field by field. A route has no
                              budget of its own.
                            properties:
                              grpcCodes:
                                description: |-
                                  gRPC statuses that are retried; `[]` means none. Default: Unavailable, the
                                  one that gRPC defines as transient.
                                items:
                                  description: GRPCCode is a gRPC status other than
                                    OK, such as Unavailable or UNAVAILABLE.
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
                                description: 'The wait before the first retry. Default:
                                  100ms, short enough to go unnoticed.'
                                maxLength: 20
                                type: string
                                x-kubernetes-validations:
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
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
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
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
                                  description: StatusCode is an HTTP status that reports
                                    an error.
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
                              rule: '!has(self.initialDelay) || !has(self.maxDelay)
                                || duration(self.initialDelay) <= duration(self.maxDelay)'
                          streaming:
                            description: |-
                              Declares long polls and streams. They escape `total`, escape `idle` unless
                              it is written, and have a `response` timeout only if the route sets one.
                              Default: false; upgrades and server-sent events are recognised without it.
                            type: boolean
                          timeouts:
                            description: Overrides the dependency's timeouts, field
                              by field.
                            properties:
                              connect:
                                description: |-
                                  The limit on dialling and the TLS handshake, for each attempt.
                                  Default: 2s, which allows for one lost SYN.
                                maxLength: 20
                                type: string
                                x-kubernetes-validations:
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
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
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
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
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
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
                                - message: must be a positive duration such as 500ms,
                                    2s or 1h30m
                                  rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                                    && duration(self) > duration('0s')
                            type: object
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .timeouts.total
                          message: 'a streaming route has no total timeout: use response
                            or idle'
                          rule: '!has(self.streaming) || !self.streaming || !has(self.timeouts)
                            || !has(self.timeouts.total)'
                        - fieldPath: .hedge
                          message: a streaming route is never hedged, since it is
                            meant to wait
                          rule: '!has(self.streaming) || !self.streaming || !has(self.hedge)'
                        - fieldPath: .fallback.queue
                          message: a stream cannot be stored
                          rule: '!has(self.streaming) || !self.streaming || !has(self.fallback)
                            || !has(self.fallback.queue)'
                      maxItems: 256
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    service:
                      description: A Service, whichever of its names or addresses
                        the app uses.
                      properties:
                        name:
                          description: The Service's name.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: 'The Service''s namespace. Default: the policy''s.'
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    tier:
                      description: |-
                        How much the caller needs the dependency. `Critical` trips its breaker at
                        30% failures and refuses cached and static answers. `BestEffort` makes one
                        attempt, since nobody should wait for it. Default: `Standard`.
                      enum:
                      - Critical
                      - Standard
                      - BestEffort
                      type: string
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                              && duration(self) > duration('0s')
                      type: object
                    tls:
                      description: |-
                        Makes the agent originate TLS, so that request rules work on HTTPS APIs.
                        The app sends plaintext to `localPort`, which is required. Default: none.
                      properties:
                        caSecret:
                          description: |-
                            A Secret whose `ca.crt` holds the roots to trust. New contents are picked
                            up live; a new name needs new pods. Default: the public roots.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        clientCertSecret:
                          description: |-
                            A Secret whose `tls.crt` and `tls.key` identify the caller. New contents
                            are picked up live; a new name needs new pods. Default: none.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        preserveHost:
                          description: |-
                            Keeps the app's Host header. Default: false, since the app dials
                            127.0.0.1 and the server expects its own name.
                          type: boolean
                        serverName:
                          description: |-
                            The name that is sent as SNI and verified. Default: the dependency's host,
                            or its Service's fully qualified name.
                          maxLength: 253
                          pattern: ^[-_.:a-zA-Z0-9]+$
                          type: string
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .name
                    message: '''all'' is reserved for the override annotation'
                    rule: self.name != 'all'
                  - fieldPath: .tls
                    message: tls needs localPort, so that no failure can put plaintext
                      on the network
                    rule: '!has(self.tls) || has(self.localPort)'
                  - fieldPath: .localPort
                    message: a wildcard host has no address to forward a localPort
                      to
                    rule: '!has(self.localPort) || !has(self.host) || !self.host.startsWith(''*'')'
                  - fieldPath: .routes
                    message: routes need protocol HTTP, not TCP
                    rule: '!has(self.protocol) || self.protocol != ''TCP'' || !has(self.routes)'
                  - fieldPath: .retry
                    message: statusCodes, grpcCodes, methods, idempotencyHeader and
                      maxBodySize need protocol HTTP, not TCP
                    rule: '!has(self.protocol) || self.protocol != ''TCP'' || !has(self.retry)
                      || !(has(self.retry.statusCodes) || has(self.retry.grpcCodes)
                      || has(self.retry.methods) || has(self.retry.idempotencyHeader)
                      || has(self.retry.maxBodySize))'
                  - fieldPath: .circuitBreaker
                    message: failureStatusCodes and failureGrpcCodes need protocol
                      HTTP, not TCP
                    rule: '!has(self.protocol) || self.protocol != ''TCP'' || !has(self.circuitBreaker)
                      || !(has(self.circuitBreaker.failureStatusCodes) || has(self.circuitBreaker.failureGrpcCodes))'
                  - fieldPath: .fallback
                    message: cache and static need protocol HTTP, not TCP
                    rule: '!has(self.protocol) || self.protocol != ''TCP'' || !has(self.fallback)
                      || !(has(self.fallback.cache) || has(self.fallback.static))'
                  - fieldPath: .tls
                    message: preserveHost needs protocol HTTP, not TCP
                    rule: '!has(self.protocol) || self.protocol != ''TCP'' || !has(self.tls)
                      || !has(self.tls.preserveHost)'
                  - fieldPath: .fallback
                    message: 'a Critical dependency returns its errors: remove cache
                      and static, or lower the tier'
                    rule: '!has(self.tier) || self.tier != ''Critical'' || !has(self.fallback)
                      || !(has(self.fallback.cache) || has(self.fallback.static))'
                  - fieldPath: .routes
                    message: 'a Critical dependency returns its errors: remove fallback.cache
                      and fallback.static, or lower the tier'
                    rule: '!has(self.tier) || self.tier != ''Critical'' || !has(self.routes)
                      || self.routes.all(r, !has(r.fallback) || !(has(r.fallback.cache)
                      || has(r.fallback.static)))'
                  - fieldPath: .hedge
                    message: hedge needs protocol HTTP, not TCP
                    rule: '!has(self.protocol) || self.protocol != ''TCP'' || !has(self.hedge)'
                  - fieldPath: .fault
                    message: 'status needs protocol HTTP, not TCP: use delay'
                    rule: '!has(self.protocol) || self.protocol != ''TCP'' || !has(self.fault)
                      || !has(self.fault.status)'
                  - fieldPath: .bulkhead
                    message: adaptive needs protocol HTTP, not TCP, since it follows
                      the latency of requests
                    rule: '!has(self.protocol) || self.protocol != ''TCP'' || !has(self.bulkhead)
                      || !has(self.bulkhead.adaptive)'
                  - fieldPath: .loadBalancing
                    message: Endpoints needs a service, not a host
                    rule: '!has(self.loadBalancing) || self.loadBalancing != ''Endpoints''
                      || has(self.service)'
                  - fieldPath: .connections
                    message: connections needs protocol HTTP, not TCP, whose connections
                      are never shared
                    rule: '!has(self.protocol) || self.protocol != ''TCP'' || !has(self.connections)'
                  - fieldPath: .connections
                    message: 'loadBalancing: Endpoints shares connections among callers:
                      remove it or PerCaller'
                    rule: '!has(self.loadBalancing) || self.loadBalancing != ''Endpoints''
                      || !has(self.connections) || self.connections == ''Shared'''
                  - fieldPath: .fallback.queue
                    message: belongs on a route, which names the writes that may be
                      delivered late
                    rule: '!has(self.fallback) || !has(self.fallback.queue)'
                  - message: needs exactly one of port and ports
                    rule: has(self.port) != has(self.ports)
                  - fieldPath: .localPort
                    message: 'a localPort forwards to one port: write port, not ports'
                    rule: '!has(self.ports) || !has(self.localPort)'
                  - fieldPath: .loadBalancing
                    message: 'Endpoints balances one port: write port, not ports'
                    rule: '!has(self.ports) || !has(self.loadBalancing) || self.loadBalancing
                      != ''Endpoints'''
                  - fieldPath: .host
                    message: 'takes a name and not a URL: for https://api.example.com
                      write host: api.example.com and port: 443'
                    rule: '!has(self.host) || !self.host.contains(''://'')'
                  - message: needs exactly one of service and host
                    rule: has(self.service) != has(self.host)
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: two dependencies have the same localPort
                  rule: self.all(a, !has(a.localPort) || self.exists_one(b, has(b.localPort)
                    && a.localPort == b.localPort))
                - message: 'two dependencies have the same target: host and port'
                  rule: self.all(a, !has(a.host) || !has(a.port) || self.exists_one(b,
                    has(b.port) && a.port == b.port && has(b.host) && a.host == b.host))
                - message: 'two dependencies have the same target: service and port'
                  rule: 'self.all(a, !has(a.service) || !has(a.port) || self.exists_one(b,
                    has(b.port) && a.port == b.port && has(b.service) && a.service.name
                    == b.service.name && (has(a.service.__namespace__) ? has(b.service.__namespace__)
                    && a.service.__namespace__ == b.service.__namespace__ : !has(b.service.__namespace__))))'
              mode:
                description: |-
                  `Enforce` applies the rules. `Observe` changes nothing on the wire, and
                  reports in metrics and status what the rules would have done.
                  Default: `Enforce`.
                enum:
                - Enforce
                - Observe
                type: string
              selector:
                description: |-
                  The pods of this namespace whose calls are protected. `{}` selects every
                  pod. A pod gets the agent when it is created, so pods that are older than
                  their first policy need a restart.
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
            required:
            - selector
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the operator and the agents observe.
            properties:
              agents:
                description: Connected agents over selected running pods, such as
                  `3/3`.
                type: string
              conditions:
                description: Ready, Enforced and Degraded, and while they are true,
                  Reconciling and Stalled.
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
              dependencies:
                description: Each dependency, over all pods. One of `allServices`
                  appears once it has had traffic.
                items:
                  description: DependencyStatus sums up one dependency over all pods.
                  properties:
                    breakers:
                      description: Up to ten operations and addresses whose breaker
                        is not closed in some pod.
                      items:
                        description: BreakerStatus sums up the breakers of one operation
                          or one address over all pods.
                        properties:
                          address:
                            description: A host or an address that cannot be connected
                              to.
                            type: string
                          operation:
                            description: |-
                              A route's name, a gRPC method, or an HTTP method and path. In a path, `*`
                              stands for a segment that varies or that could be a user's data.
                            type: string
                          pods:
                            description: The number of pods in which it is not closed.
                            format: int32
                            type: integer
                          reason:
                            description: Why a breaker entered that state.
                            type: string
                          state:
                            description: 'The worst state among the pods: `HalfOpen`
                              or `Open`.'
                            type: string
                        required:
                        - pods
                        - state
                        type: object
                      maxItems: 10
                      type: array
                      x-kubernetes-list-type: atomic
                    enforcement:
                      description: |-
                        What the rules apply to, in the pod where they do least: `Requests`,
                        `Connections` (TCP, or TLS that passes through) or `None`. `NoTraffic` until
                        some pod has made a call.
                      type: string
                    lastTransitionTime:
                      description: When `state` last changed.
                      format: date-time
                      type: string
                    name:
                      description: The dependency's name.
                      type: string
                    openPods:
                      description: Up to five pods whose breaker is open.
                      items:
                        type: string
                      maxItems: 5
                      type: array
                      x-kubernetes-list-type: atomic
                    pods:
                      description: The number of pods in each state.
                      properties:
                        closed:
                          description: Pods that send calls.
                          format: int32
                          type: integer
                        halfOpen:
                          description: Pods that send only some calls, or in which
                            only some fail.
                          format: int32
                          type: integer
                        open:
                          description: Pods that reject calls.
                          format: int32
                          type: integer
                        openedByFleet:
                          description: Those of the open pods that the fleet opened,
                            and that saw no failure themselves.
                          format: int32
                          type: integer
                      required:
                      - closed
                      - halfOpen
                      - open
                      type: object
                    reason:
                      description: Why a breaker entered that state.
                      type: string
                    state:
                      description: |-
                        The worst state of the pods' breakers: `Closed`, `HalfOpen` or `Open`, or
                        `Unknown` with no agent. Adaptive breakers are `Open` together if all that a pod
                        calls fails, and `HalfOpen` if only some of it does.
                      type: string
                    wouldHave:
                      description: In Observe mode, the errors that callers would
                        have been given.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - enforcement
                  - name
                  - pods
                  - state
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              observedGeneration:
                description: |-
                  The generation that this status describes; -1 until the operator has seen
                  the policy.
                format: int64
                type: integer
              open:
                description: |-
                  The dependencies whose breaker is open or half-open in some pod, separated
                  by commas. One that fails only in part is followed by the failing operations or
                  addresses, as in `payments[GET /report]`.
                type: string
              pods:
                description: Counts of the selected running pods.
                properties:
                  connected:
                    description: Those whose agent is connected to the operator.
                    format: int32
                    type: integer
                  current:
                    description: Those whose agent runs the current revision.
                    format: int32
                    type: integer
                  injected:
                    description: Those that have the agent.
                    format: int32
                    type: integer
                  selected:
                    description: Pods that the selector matches and that have not
                      opted out.
                    format: int32
                    type: integer
                required:
                - connected
                - current
                - injected
                - selected
                type: object
              revision:
                description: |-
                  The revision of the rendered policy that agents are given. Their metrics
                  and `/state` show the one that they run.
                type: string
              unprotected:
                description: Up to 50 Services and addresses that the pods connect
                  to with no rule.
                items:
                  description: UnprotectedTarget is something that pods connect to,
                    and that no policy of theirs names.
                  properties:
                    address:
                      description: The IP address, if no Service has it.
                      type: string
                    port:
                      description: The port that was dialled.
                      format: int32
                      type: integer
                    service:
                      description: The Service that has the address, if one does.
                      properties:
                        name:
                          description: The Service's name.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: 'The Service''s namespace. Default: the policy''s.'
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - port
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/part-of: breakwater
  name: servicepolicies.breakwater.dev
spec:
  group: breakwater.dev
  names:
    kind: ServicePolicy
    listKind: ServicePolicyList
    plural: servicepolicies
    shortNames:
    - sp
    singular: servicepolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Applied")].reason
      name: Applied
      type: string
    - jsonPath: .status.callers
      name: Callers
      type: integer
    - jsonPath: .status.pods.open
      name: Open
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ServicePolicy holds an owner's rules for calls to the Service of the same name and
          namespace. Every ResiliencePolicy that has the Service as a dependency inherits them.
          It injects no agent.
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
            description: The rules for calls to the Service.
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
                        - message: must be a positive duration such as 500ms, 2s or
                            1h30m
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
                      description: GRPCCode is a gRPC status other than OK, such as
                        Unavailable or UNAVAILABLE.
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
                      description: StatusCode is an HTTP status that reports an error.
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
                    - message: must be a positive duration such as 500ms, 2s or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') &&
                        duration(self) > duration('0s')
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
                    - message: must be a positive duration such as 500ms, 2s or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') &&
                        duration(self) > duration('0s')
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
                    - message: must be a positive duration such as 500ms, 2s or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') &&
                        duration(self) > duration('0s')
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
                    - message: must be a positive duration such as 500ms, 2s or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') &&
                        duration(self) > duration('0s')
                type: object
                x-kubernetes-validations:
                - fieldPath: .scope
                  message: Fleet needs strategy Classic
                  rule: '!has(self.strategy) || self.strategy != ''Adaptive'' || !has(self.scope)
                    || self.scope != ''Fleet'''
                - fieldPath: .strategy
                  message: openDuration, maxOpenDuration, halfOpenProbes and successThreshold
                    need strategy Classic
                  rule: '!has(self.strategy) || self.strategy != ''Adaptive'' || !(has(self.openDuration)
                    || has(self.maxOpenDuration) || has(self.halfOpenProbes) || has(self.successThreshold))'
                - fieldPath: .maxOpenDuration
                  message: maxOpenDuration must not be shorter than openDuration
                  rule: '!has(self.openDuration) || !has(self.maxOpenDuration) ||
                    duration(self.openDuration) <= duration(self.maxOpenDuration)'
              rateLimit:
                description: 'Bounds how often each calling pod calls the Service.
                  Default: none.'
                properties:
                  burst:
                    description: |-
                      The calls that may start at once after a quiet spell. Default: `perSecond`,
                      rounded up, so that calls need not be evenly spaced within a second.
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  maxWait:
                    description: |-
                      How long a call may wait for its turn. One whose turn would come later is
                      rejected at once. Default: no wait, since a waiting caller holds a thread.
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration such as 500ms, 2s or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') &&
                        duration(self) > duration('0s')
                  perSecond:
                    description: |-
                      The calls, or TCP connections, that each pod may start in a second, over
                      time. A call counts once, whatever its retries. 0.5 is one every 2s.
                    exclusiveMinimum: true
                    maximum: 1000000
                    minimum: 0
                    type: number
                required:
                - perSecond
                type: object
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
                      description: GRPCCode is a gRPC status other than OK, such as
                        Unavailable or UNAVAILABLE.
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
                    - message: must be a positive duration such as 500ms, 2s or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') &&
                        duration(self) > duration('0s')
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
                    - message: must be a positive duration such as 500ms, 2s or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') &&
                        duration(self) > duration('0s')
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
                      description: StatusCode is an HTTP status that reports an error.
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
              routes:
                description: |-
                  Requests with rules of their own. The first route that matches wins, after all of the
                  caller's routes.
                items:
                  description: ServiceRoute is an owner's word on some of a Service's
                    requests.
                  properties:
                    circuitBreaker:
                      description: Gives the route breakers of its own, which override
                        the dependency's rules field by field.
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
                            description: GRPCCode is a gRPC status other than OK,
                              such as Unavailable or UNAVAILABLE.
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
                            description: StatusCode is an HTTP status that reports
                              an error.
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                              && duration(self) > duration('0s')
                        slowCallDuration:
                          description: |-
                            Calls that take longer than this are slow. Default: none, which turns the
                            slow-call rule off, since no one value suits every dependency.
                          maxLength: 20
                          type: string
                          x-kubernetes-validations:
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                              && duration(self) > duration('0s')
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .strategy
                        message: openDuration, maxOpenDuration, halfOpenProbes and
                          successThreshold need strategy Classic
                        rule: '!has(self.strategy) || self.strategy != ''Adaptive''
                          || !(has(self.openDuration) || has(self.maxOpenDuration)
                          || has(self.halfOpenProbes) || has(self.successThreshold))'
                      - fieldPath: .maxOpenDuration
                        message: maxOpenDuration must not be shorter than openDuration
                        rule: '!has(self.openDuration) || !has(self.maxOpenDuration)
                          || duration(self.openDuration) <= duration(self.maxOpenDuration)'
                    idempotent:
                      description: |-
                        `true` declares that the server may get these requests twice. With `false`, no caller
                        retries, hedges or queues one of these writes once it is sent, whatever its own policy
                        says. Default: the caller's rules decide.
                      type: boolean
                    match:
                      description: 'The requests that belong to the route. Default:
                        all of them.'
                      properties:
                        headers:
                          description: 'Headers, or gRPC metadata, that the request
                            must have. Default: none.'
                          items:
                            description: HeaderMatch is a header that a request must
                              have.
                            properties:
                              name:
                                description: The header's name, in any case.
                                maxLength: 128
                                pattern: ^[-_.a-zA-Z0-9]+$
                                type: string
                              value:
                                description: 'Its whole value. Default: any.'
                                maxLength: 256
                                type: string
                            required:
                            - name
                            type: object
                          maxItems: 8
                          type: array
                          x-kubernetes-list-type: atomic
                        methods:
                          description: 'HTTP methods, in upper case. Default: any
                            method.'
                          items:
                            description: Method is an HTTP method in upper case.
                            maxLength: 32
                            pattern: ^[A-Z][-_A-Z]*$
                            type: string
                          maxItems: 16
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        path:
                          description: |-
                            The whole path, in which `{name}` stands for any one segment, as in
                            `/accounts/{id}/quote`. Paths are compared as a server would decode them. Default: any path.
                          maxLength: 1024
                          pattern: ^/[^?#\s]*$
                          type: string
                        pathPrefix:
                          description: |-
                            Whole path segments: `/v1` matches `/v1` and `/v1/a` but not `/v10`. For
                            gRPC, `/package.Service` or `/package.Service/Method`. Default: any path.
                          maxLength: 1024
                          pattern: ^/[^?#\s]*$
                          type: string
                        query:
                          description: 'Query parameters that the request must have.
                            Default: none.'
                          items:
                            description: QueryMatch is a query parameter that a request
                              must have.
                            properties:
                              name:
                                description: The parameter's name, decoded.
                                maxLength: 128
                                minLength: 1
                                type: string
                              value:
                                description: 'Its whole value, decoded. Default: any.'
                                maxLength: 256
                                type: string
                            required:
                            - name
                            type: object
                          maxItems: 8
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                      x-kubernetes-validations:
                      - message: takes one of path and pathPrefix, not both
                        rule: '!has(self.path) || !has(self.pathPrefix)'
                    name:
                      description: The name in status, metrics, logs and the override
                        annotation.
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    retry:
                      description: Overrides the dependency's retry rules, field by
                        field.
                      properties:
                        grpcCodes:
                          description: |-
                            gRPC statuses that are retried; `[]` means none. Default: Unavailable, the
                            one that gRPC defines as transient.
                          items:
                            description: GRPCCode is a gRPC status other than OK,
                              such as Unavailable or UNAVAILABLE.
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
                          description: 'The wait before the first retry. Default:
                            100ms, short enough to go unnoticed.'
                          maxLength: 20
                          type: string
                          x-kubernetes-validations:
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                            description: StatusCode is an HTTP status that reports
                              an error.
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
                    streaming:
                      description: 'Declares long polls and streams, as on a caller''s
                        route. Default: false.'
                      type: boolean
                    timeouts:
                      description: Overrides the dependency's timeouts, field by field.
                      properties:
                        connect:
                          description: |-
                            The limit on dialling and the TLS handshake, for each attempt.
                            Default: 2s, which allows for one lost SYN.
                          maxLength: 20
                          type: string
                          x-kubernetes-validations:
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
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
                          - message: must be a positive duration such as 500ms, 2s
                              or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$')
                              && duration(self) > duration('0s')
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .timeouts.total
                    message: 'a streaming route has no total timeout: use response
                      or idle'
                    rule: '!has(self.streaming) || !self.streaming || !has(self.timeouts)
                      || !has(self.timeouts.total)'
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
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
                    - message: must be a positive duration such as 500ms, 2s or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') &&
                        duration(self) > duration('0s')
                  idle:
                    description: |-
                      The longest silence within a body. Established streams and responses of
                      unknown length obey only a written value, and TCP only one written on the
                      dependency. Default: 5m, which frees what a dead peer holds.
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration such as 500ms, 2s or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') &&
                        duration(self) > duration('0s')
                  response:
                    description: |-
                      The dependency's longest silence before each attempt's response headers. On TCP, its silence
                      while it owes an answer: only if written on the dependency, and not under the app's own TLS.
                      Default: 10s, long enough to spare healthy calls. A written `total` above
                      15s lifts that default, so that one attempt can use the time.
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration such as 500ms, 2s or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') &&
                        duration(self) > duration('0s')
                  total:
                    description: |-
                      The whole call: queueing, attempts and backoff. A written value is absolute
                      and includes bodies. Default: 15s, not counting time in a body, so that
                      large transfers are not cut. A default or profile value grows to fit a
                      longer written `connect` or `response`.
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration such as 500ms, 2s or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([num]?s|m|h))+$') &&
                        duration(self) > duration('0s')
                type: object
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the operator and the callers' agents observe.
            properties:
              callers:
                description: The number of policies that have the Service as a dependency.
                format: int32
                type: integer
              conditions:
                description: Ready, Applied and Degraded, and while it is true, Stalled.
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
              pods:
                description: The calling pods, by the state of their breaker for the
                  Service.
                properties:
                  closed:
                    description: Pods that send calls.
                    format: int32
                    type: integer
                  halfOpen:
                    description: Pods that send only some calls, or in which only
                      some fail.
                    format: int32
                    type: integer
                  open:
                    description: Pods that reject calls.
                    format: int32
                    type: integer
                  openedByFleet:
                    description: Those of the open pods that the fleet opened, and
                      that saw no failure themselves.
                    format: int32
                    type: integer
                required:
                - closed
                - halfOpen
                - open
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-operator
  namespace: breakwater-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-operator
  namespace: breakwater-system
rules:
- apiGroups:
  - ""
  resources:
  - events
  - secrets
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - breakwater-operator-tls
  resources:
  - secrets
  verbs:
  - get
  - list
  - update
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - breakwater-operator
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-defaults-editor
rules:
- apiGroups:
  - breakwater.dev
  resources:
  - resiliencedefaults
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-defaults-viewer
rules:
- apiGroups:
  - breakwater.dev
  resources:
  - resiliencedefaults
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-operator
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - ""
  resources:
  - limitranges
  - pods
  - resourcequotas
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - breakwater
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - breakwater.dev
  resources:
  - resiliencedefaults
  - servicepolicies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - breakwater.dev
  resources:
  - resiliencedefaults/status
  - resiliencepolicies/status
  - servicepolicies/status
  verbs:
  - update
- apiGroups:
  - breakwater.dev
  resources:
  - resiliencepolicies
  verbs:
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: breakwater-policy-editor
rules:
- apiGroups:
  - breakwater.dev
  resources:
  - resiliencepolicies
  - servicepolicies
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: breakwater-policy-viewer
rules:
- apiGroups:
  - breakwater.dev
  resources:
  - resiliencepolicies
  - servicepolicies
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-restarter
rules:
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-operator
  namespace: breakwater-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: breakwater-operator
subjects:
- kind: ServiceAccount
  name: breakwater-operator
  namespace: breakwater-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-defaults-viewer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: breakwater-defaults-viewer
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: system:authenticated
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: breakwater-operator
subjects:
- kind: ServiceAccount
  name: breakwater-operator
  namespace: breakwater-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-restarter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: breakwater-restarter
subjects:
- kind: ServiceAccount
  name: breakwater-operator
  namespace: breakwater-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: breakwater-operator
    app.kubernetes.io/part-of: breakwater
  name: breakwater-operator
  namespace: breakwater-system
spec:
  ports:
  - name: webhook
    port: 443
    targetPort: webhook
  - name: stream
    port: 9444
    targetPort: stream
  - name: metrics
    port: 8080
    targetPort: metrics
  selector:
    app.kubernetes.io/name: breakwater-operator
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: breakwater-operator
    app.kubernetes.io/part-of: breakwater
  name: breakwater-operator
  namespace: breakwater-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: breakwater-operator
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: breakwater-operator
    spec:
      containers:
      - args:
        - --leader-elect
        - --shutdown-delay=3s
        - --agent-image=breakwater-agent:dev
        command:
        - /breakwater-operator
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: GOMEMLIMIT
          value: 400MiB
        image: breakwater-operator:dev
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          initialDelaySeconds: 15
          periodSeconds: 20
          timeoutSeconds: 5
        name: operator
        ports:
        - containerPort: 9443
          name: webhook
        - containerPort: 9444
          name: stream
        - containerPort: 8080
          name: metrics
        - containerPort: 8081
          name: health
        readinessProbe:
          failureThreshold: 5
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 2
          timeoutSeconds: 2
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: breakwater-operator
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: breakwater-operator
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater-operator
  namespace: breakwater-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: breakwater-operator
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: breakwater-operator
      namespace: breakwater-system
      path: /inject
  failurePolicy: Ignore
  name: inject.breakwater.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - breakwater-system
    - key: kubernetes.azure.com/managedby
      operator: NotIn
      values:
      - aks
  objectSelector:
    matchExpressions:
    - key: breakwater.dev/inject
      operator: NotIn
      values:
      - "false"
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 5
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
  labels:
    app.kubernetes.io/part-of: breakwater
  name: breakwater
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: breakwater-operator
      namespace: breakwater-system
      path: /require
  failurePolicy: Fail
  name: required.breakwater.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - breakwater-system
    - key: kubernetes.azure.com/managedby
      operator: NotIn
      values:
      - aks
  objectSelector:
    matchLabels:
      breakwater.dev/required: "true"
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 5
