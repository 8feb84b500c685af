---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
