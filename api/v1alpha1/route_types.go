package v1alpha1

// Route gives some requests rules of their own.
// +kubebuilder:validation:XValidation:rule="!has(self.streaming) || !self.streaming || !has(self.timeouts) || !has(self.timeouts.total)",fieldPath=".timeouts.total",message="a streaming route has no total timeout: use response or idle"
// +kubebuilder:validation:XValidation:rule="!has(self.streaming) || !self.streaming || !has(self.hedge)",fieldPath=".hedge",message="a streaming route is never hedged, since it is meant to wait"
// +kubebuilder:validation:XValidation:rule="!has(self.streaming) || !self.streaming || !has(self.fallback) || !has(self.fallback.queue)",fieldPath=".fallback.queue",message="a stream cannot be stored"
type Route struct {
	// The name in status, metrics, logs and the override annotation.
	// +required
	Name Name `json:"name"`

	// The requests that belong to the route. Default: all of them.
	// +optional
	Match RouteMatch `json:"match,omitzero"`

	// Declares that the server may get these requests twice, so they can be
	// retried, hedged and queued whatever their method. Default: false, so that no
	// write is repeated.
	// +optional
	Idempotent bool `json:"idempotent,omitempty"`

	// Declares long polls and streams. They escape `total`, escape `idle` unless
	// it is written, and have a `response` timeout only if the route sets one.
	// Default: false; upgrades and server-sent events are recognised without it.
	// +optional
	Streaming bool `json:"streaming,omitempty"`

	// Overrides the dependency's timeouts, field by field.
	// +optional
	Timeouts Timeouts `json:"timeouts,omitzero"`

	// Overrides the dependency's retry rules, field by field. A route has no
	// budget of its own.
	// +optional
	Retry RetryRules `json:"retry,omitzero"`

	// Gives the route breakers of its own, which override the dependency's rules
	// field by field and always decide in each pod alone. Default: the dependency's
	// breakers judge the route, as one operation if they are Adaptive.
	// +optional
	CircuitBreaker *BreakerRules `json:"circuitBreaker,omitempty"`

	// Replaces the dependency's hedge.
	// +optional
	Hedge *Hedge `json:"hedge,omitempty"`

	// Replaces the dependency's fault.
	// +optional
	Fault *Fault `json:"fault,omitempty"`

	// Overrides the dependency's fallbacks: `failover` and `static` each as a
	// whole, `cache` field by field. Only a route has a `queue`.
	// +optional
	Fallback Fallback `json:"fallback,omitzero"`
}

// RouteMatch selects requests. A request must satisfy every field.
// +kubebuilder:validation:XValidation:rule="!has(self.path) || !has(self.pathPrefix)",message="takes one of path and pathPrefix, not both"
type RouteMatch struct {
	// Whole path segments: `/v1` matches `/v1` and `/v1/a` but not `/v10`. For
	// gRPC, `/package.Service` or `/package.Service/Method`. Default: any path.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/[^?#\s]*$`
	PathPrefix string `json:"pathPrefix,omitempty"`

	// The whole path, in which `{name}` stands for any one segment, as in
	// `/accounts/{id}/quote`. Paths are compared as a server would decode them. Default: any path.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/[^?#\s]*$`
	Path string `json:"path,omitempty"`

	// Headers, or gRPC metadata, that the request must have. Default: none.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Headers []HeaderMatch `json:"headers,omitempty"`

	// Query parameters that the request must have. Default: none.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Query []QueryMatch `json:"query,omitempty"`

	// HTTP methods, in upper case. Default: any method.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	Methods []Method `json:"methods,omitempty"`
}

// HeaderMatch is a header that a request must have.
type HeaderMatch struct {
	// The header's name, in any case.
	// +required
	Name HeaderName `json:"name"`

	// Its whole value. Default: any.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Value string `json:"value,omitempty"`
}

// QueryMatch is a query parameter that a request must have.
type QueryMatch struct {
	// The parameter's name, decoded.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Name string `json:"name"`

	// Its whole value, decoded. Default: any.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Value string `json:"value,omitempty"`
}
