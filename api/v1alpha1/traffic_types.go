package v1alpha1

// Hedge sends a second attempt while the first is still unanswered.
// +kubebuilder:validation:XValidation:rule="(has(self.delay) ? 1 : 0) + (has(self.percentile) ? 1 : 0) + (has(self.disabled) && self.disabled ? 1 : 0) == 1",message="needs exactly one of delay, percentile and disabled: true"
type Hedge struct {
	// How long the first attempt may be unanswered before the second is sent.
	// +optional
	Delay Duration `json:"delay,omitempty"`

	// Takes the delay from the route's recent latency in each pod: 95 hedges the
	// slowest twentieth of calls. Nothing is hedged before 50 calls were measured.
	// +optional
	// +kubebuilder:validation:Minimum=50
	// +kubebuilder:validation:Maximum=99.9
	Percentile float64 `json:"percentile,omitempty"`

	// On a route, turns the dependency's hedge off. Default: false.
	// +optional
	Disabled bool `json:"disabled,omitempty"`
}

// RateLimit bounds how often each pod calls a dependency.
type RateLimit struct {
	// The calls, or TCP connections, that each pod may start in a second, over
	// time. A call counts once, whatever its retries. 0.5 is one every 2s.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:ExclusiveMinimum=true
	// +kubebuilder:validation:Maximum=1000000
	PerSecond float64 `json:"perSecond"`

	// The calls that may start at once after a quiet spell. Default: `perSecond`,
	// rounded up, so that calls need not be evenly spaced within a second.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	Burst int32 `json:"burst,omitempty"`

	// How long a call may wait for its turn. One whose turn would come later is
	// rejected at once. Default: no wait, since a waiting caller holds a thread.
	// +optional
	MaxWait Duration `json:"maxWait,omitempty"`
}

// AdaptiveBulkhead lowers a bulkhead's limit while calls queue at the dependency.
type AdaptiveBulkhead struct {
	// The lowest that the limit goes. Default: 5, enough to go on measuring, or
	// `maxConcurrent` if that is lower. A value as high as `maxConcurrent` turns
	// an inherited adaptive limit off.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	MinConcurrent int32 `json:"minConcurrent,omitempty"`
}

// Fault makes some attempts fail or wait.
// +kubebuilder:validation:XValidation:rule="has(self.status) != has(self.delay)",message="needs exactly one of status and delay"
type Fault struct {
	// The share of attempts that the fault strikes, each by itself. On a route, 0
	// turns the dependency's fault off.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	Percent float64 `json:"percent"`

	// Answers the attempt with this status, and sends nothing. A gRPC call gets
	// the matching code, such as Unavailable for 503.
	// +optional
	Status StatusCode `json:"status,omitempty"`

	// Holds the attempt back for this long, which counts against its timeouts.
	// +optional
	Delay Duration `json:"delay,omitempty"`

	// When the fault ends, such as `2030-01-02T15:04:05Z`. It is required so that
	// a forgotten fault ends by itself.
	// +required
	Until Time `json:"until"`
}

// LoadBalancing says who picks a Service's pod.
// +kubebuilder:validation:Enum=ClusterIP;Endpoints
type LoadBalancing string

// The ways to pick a pod.
const (
	LoadBalancingClusterIP LoadBalancing = "ClusterIP"
	LoadBalancingEndpoints LoadBalancing = "Endpoints"
)

// Connections says who uses a connection to a dependency.
// +kubebuilder:validation:Enum=PerCaller;Shared
type Connections string

// The ways to use a connection.
const (
	ConnectionsPerCaller Connections = "PerCaller"
	ConnectionsShared    Connections = "Shared"
)
