package v1alpha1

// Rules are what a dependency inherits from a policy's defaults.
type Rules struct {
	// How long a call may take.
	// +optional
	Timeouts Timeouts `json:"timeouts,omitzero"`

	// Which failed attempts are repeated, and when.
	// +optional
	Retry Retry `json:"retry,omitzero"`

	// When calls stop being sent to a failing dependency.
	// +optional
	CircuitBreaker CircuitBreaker `json:"circuitBreaker,omitzero"`

	// How many calls each pod may have under way.
	// +optional
	Bulkhead Bulkhead `json:"bulkhead,omitzero"`
}

// Timeouts bound a call. The built-in response, total and idle timeouts skip
// a gRPC method until it has proved to be unary.
type Timeouts struct {
	// The limit on dialling and the TLS handshake, for each attempt.
	// Default: 2s, which allows for one lost SYN.
	// +optional
	Connect Duration `json:"connect,omitempty"`

	// The dependency's longest silence before each attempt's response headers. On TCP, its silence
	// while it owes an answer: only if written on the dependency, and not under the app's own TLS.
	// Default: 10s, long enough to spare healthy calls. A written `total` above
	// 15s lifts that default, so that one attempt can use the time.
	// +optional
	Response Duration `json:"response,omitempty"`

	// The whole call: queueing, attempts and backoff. A written value is absolute
	// and includes bodies. Default: 15s, not counting time in a body, so that
	// large transfers are not cut. A default or profile value grows to fit a
	// longer written `connect` or `response`.
	// +optional
	Total Duration `json:"total,omitempty"`

	// The longest silence within a body. Established streams and responses of
	// unknown length obey only a written value, and TCP only one written on the
	// dependency. Default: 5m, which frees what a dead peer holds.
	// +optional
	Idle Duration `json:"idle,omitempty"`
}

// Retry is a dependency's retry rules and their budget.
type Retry struct {
	RetryRules `json:",inline"`

	// Caps each pod's retries and hedges to the dependency over 10s, so that they
	// cannot multiply an overload.
	// +optional
	Budget RetryBudget `json:"budget,omitzero"`
}

// RetryRules say which failed attempts are repeated, and when.
// +kubebuilder:validation:XValidation:rule="!has(self.initialDelay) || !has(self.maxDelay) || duration(self.initialDelay) <= duration(self.maxDelay)",fieldPath=".maxDelay",message="maxDelay must not be shorter than initialDelay"
type RetryRules struct {
	// Attempts in all, including the first; 1 turns retries off. Default: 3,
	// which outlasts one bad pod; 1 for the BestEffort tier.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	MaxAttempts int32 `json:"maxAttempts,omitempty"`

	// The wait before the first retry. Default: 100ms, short enough to go unnoticed.
	// +optional
	InitialDelay Duration `json:"initialDelay,omitempty"`

	// The longest wait between attempts, before jitter. A written value also
	// lets a call wait out a `Retry-After` of that length. Default: 5s, a third of
	// the default `total`, or `initialDelay` if that is longer.
	// +optional
	MaxDelay Duration `json:"maxDelay,omitempty"`

	// The factor by which each wait exceeds the last; 1 keeps it constant.
	// Default: 2, so that pressure halves with each retry.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Multiplier float64 `json:"multiplier,omitempty"`

	// Adds a random 0 to this percentage to each wait. Default: 50, so that
	// callers who failed together do not return together.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	JitterPercent *int32 `json:"jitterPercent,omitempty"`

	// HTTP statuses that are retried, besides dial errors, resets and attempt
	// timeouts; `[]` means none. Default: 429, 502, 503 and 504, which say "not
	// now", whereas a 500 usually repeats.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=200
	StatusCodes []StatusCode `json:"statusCodes,omitzero"`

	// gRPC statuses that are retried; `[]` means none. Default: Unavailable, the
	// one that gRPC defines as transient.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	GRPCCodes []GRPCCode `json:"grpcCodes,omitzero"`

	// Methods that may be sent again after the server may have seen them. A call
	// that was provably never sent is always retried. Default: GET, HEAD and
	// OPTIONS, so that no write is repeated.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Methods []Method `json:"methods,omitzero"`

	// Requests that carry this header, such as `Idempotency-Key`, may be sent
	// again whatever their method. Default: none, since only the server's owner
	// knows whether it honours the header.
	// +optional
	IdempotencyHeader HeaderName `json:"idempotencyHeader,omitempty"`

	// The largest request body that is kept for a retry, up to the 32Mi that all
	// of an agent's calls share. Larger ones are streamed and sent once.
	// Default: 1Mi, which fits most API calls.
	// +optional
	MaxBodySize Quantity `json:"maxBodySize,omitempty"`
}

// RetryBudget caps retries.
type RetryBudget struct {
	// Retries allowed for every 100 calls. Default: 20, so that a failing
	// dependency sees at most a fifth more load.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Percent *int32 `json:"percent,omitempty"`

	// Retries allowed each second on top of `percent`. Default: 10, so that a
	// quiet caller can still retry.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	MinPerSecond *int32 `json:"minPerSecond,omitempty"`
}

// Bulkhead bounds each pod's concurrent calls to a dependency.
// +kubebuilder:validation:XValidation:rule="!has(self.maxConcurrent) || !has(self.adaptive) || !has(self.adaptive.minConcurrent) || self.adaptive.minConcurrent <= self.maxConcurrent",fieldPath=".adaptive.minConcurrent",message="minConcurrent must not be above maxConcurrent"
type Bulkhead struct {
	// The calls, or TCP connections, that may be under way at once. Size it as
	// the app's threads divided by its dependencies, less 20%. Default: no limit,
	// since any count would turn away calls that some app makes and needs.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	MaxConcurrent int32 `json:"maxConcurrent,omitempty"`

	// Lets callers wait for a place, first in, first out; `{}` takes the
	// defaults. Default: no queue, since a waiting caller still holds a thread.
	// +optional
	Queue *BulkheadQueue `json:"queue,omitempty"`

	// Lets the limit follow measured latency, between `minConcurrent` and
	// `maxConcurrent`; `{}` takes the defaults. It does not apply to TCP.
	// Default: a fixed limit, which never rejects a call below it.
	// +optional
	Adaptive *AdaptiveBulkhead `json:"adaptive,omitempty"`
}

// BulkheadQueue is where callers wait for a place in a bulkhead.
type BulkheadQueue struct {
	// The callers that may wait; 0 turns an inherited queue off. Default: 20,
	// enough for a burst.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Size *int32 `json:"size,omitempty"`

	// The longest wait. Default: 5s, which leaves most of `total` for the call.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
}
