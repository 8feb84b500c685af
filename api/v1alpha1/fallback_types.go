package v1alpha1

// Fallback holds the answers for a call that is rejected or finally fails.
type Fallback struct {
	// A second target, with a breaker of its own. It takes a write only if that
	// was never sent. Default: none.
	// +optional
	Failover *Failover `json:"failover,omitempty"`

	// Answers GET and HEAD with the last good answer to the same request; `{}`
	// takes the defaults. Default: none.
	// +optional
	Cache *Cache `json:"cache,omitempty"`

	// Stores a write that was never sent, or is idempotent, answers 202, and
	// delivers it later, at least once. On routes only, and not for gRPC.
	// Default: none.
	// +optional
	Queue *WriteQueue `json:"queue,omitempty"`

	// A fixed answer. On a dependency it answers GET and HEAD only. On a route it
	// answers whatever the route matches, gRPC included. Default: none.
	// +optional
	Static *Static `json:"static,omitempty"`
}

// Failover is a second target.
// +kubebuilder:validation:XValidation:rule="!has(self.host) || !self.host.startsWith('*')",fieldPath=".host",message="a wildcard host has no address to fail over to"
type Failover struct {
	Destination `json:",inline"`

	// The port to dial. Default: the dependency's.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
}

// Cache keeps the last good answer to each GET.
type Cache struct {
	// The age beyond which an answer is not used, counting the `Age` that it came
	// with. `stale-if-error` can shorten that, and never lengthens it. Default:
	// 10m, which outlasts a rollback.
	// +optional
	MaxStale Duration `json:"maxStale,omitempty"`

	// The memory that the dependency's cache may use in each pod, up to 1Gi.
	// Default: 8Mi, small beside the agent's limit.
	// +optional
	MaxSize Quantity `json:"maxSize,omitempty"`

	// Request headers that do not change the answer. Default: none. Tracing,
	// request-id, conditional and connection headers are always ignored. Every
	// other header is part of the key, so that callers never share answers by
	// accident. One that an answer's `Vary` names is never ignored.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	IgnoreHeaders []HeaderName `json:"ignoreHeaders,omitzero"`
}

// Static is a fixed answer.
// +kubebuilder:validation:XValidation:rule="!has(self.body) || !has(self.bodyBase64)",message="needs at most one of body and bodyBase64"
// +kubebuilder:validation:XValidation:rule="!has(self.status) || !(self.status in [204, 205, 304]) || !(has(self.body) && size(self.body) > 0 || has(self.bodyBase64))",fieldPath=".status",message="statuses 204, 205 and 304 have no body"
type Static struct {
	// The HTTP status. Default: 200.
	// +optional
	// +kubebuilder:validation:Minimum=200
	// +kubebuilder:validation:Maximum=599
	Status int32 `json:"status,omitempty"`

	// Response headers, other than those that frame a message. Default: none.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Headers map[string]HeaderValue `json:"headers,omitempty"`

	// The body, as text. Default: empty.
	// +optional
	// +kubebuilder:validation:MaxLength=131072
	Body string `json:"body,omitempty"`

	// The body, in base64. For gRPC, the one response message, without framing.
	// +optional
	// +kubebuilder:validation:MinLength=4
	// +kubebuilder:validation:MaxLength=174764
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$`
	BodyBase64 string `json:"bodyBase64,omitempty"`
}

// HeaderValue is the value of an HTTP header.
// +kubebuilder:validation:MaxLength=4096
// +kubebuilder:validation:Pattern=`^[^\x00-\x08\x0a-\x1f\x7f]*$`
type HeaderValue string
