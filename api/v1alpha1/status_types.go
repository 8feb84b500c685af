package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ResiliencePolicyStatus changes only when something does: it holds no counter
// of calls and no heartbeat.
type ResiliencePolicyStatus struct {
	// The generation that this status describes; -1 until the operator has seen
	// the policy.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Ready, Enforced and Degraded, and while they are true, Reconciling and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// The revision of the rendered policy that agents are given. Their metrics
	// and `/state` show the one that they run.
	// +optional
	Revision string `json:"revision,omitempty"`

	// Connected agents over selected running pods, such as `3/3`.
	// +optional
	Agents string `json:"agents,omitempty"`

	// The dependencies whose breaker is open or half-open in some pod, separated
	// by commas. One that fails only in part is followed by the failing operations or
	// addresses, as in `payments[GET /report]`.
	// +optional
	Open string `json:"open,omitempty"`

	// Counts of the selected running pods.
	// +optional
	Pods *PodCounts `json:"pods,omitempty"`

	// Each dependency, over all pods. One of `allServices` appears once it has had traffic.
	// +optional
	// +listType=map
	// +listMapKey=name
	Dependencies []DependencyStatus `json:"dependencies,omitempty"`

	// Up to 50 Services and addresses that the pods connect to with no rule.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	Unprotected []UnprotectedTarget `json:"unprotected,omitempty"`
}

// UnprotectedTarget is something that pods connect to, and that no policy of theirs names.
type UnprotectedTarget struct {
	// The Service that has the address, if one does.
	// +optional
	Service *ServiceReference `json:"service,omitempty"`

	// The IP address, if no Service has it.
	// +optional
	Address string `json:"address,omitempty"`

	// The port that was dialled.
	Port int32 `json:"port"`
}

// PodCounts counts the running pods that a policy selects.
type PodCounts struct {
	// Pods that the selector matches and that have not opted out.
	Selected int32 `json:"selected"`
	// Those that have the agent.
	Injected int32 `json:"injected"`
	// Those whose agent is connected to the operator.
	Connected int32 `json:"connected"`
	// Those whose agent runs the current revision.
	Current int32 `json:"current"`
}

// DependencyStatus sums up one dependency over all pods.
type DependencyStatus struct {
	// The dependency's name.
	Name string `json:"name"`

	// The worst state of the pods' breakers: `Closed`, `HalfOpen` or `Open`, or
	// `Unknown` with no agent. Adaptive breakers are `Open` together if all that a pod
	// calls fails, and `HalfOpen` if only some of it does.
	State BreakerState `json:"state"`

	// The number of pods in each state.
	Pods BreakerCounts `json:"pods"`

	// Why a breaker entered that state.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Up to ten operations and addresses whose breaker is not closed in some pod.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Breakers []BreakerStatus `json:"breakers,omitempty"`

	// When `state` last changed.
	// +optional
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`

	// Up to five pods whose breaker is open.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5
	OpenPods []string `json:"openPods,omitempty"`

	// What the rules apply to, in the pod where they do least: `Requests`,
	// `Connections` (TCP, or TLS that passes through) or `None`. `NoTraffic` until
	// some pod has made a call.
	Enforcement Enforcement `json:"enforcement"`

	// In Observe mode, the errors that callers would have been given.
	// +optional
	// +listType=atomic
	WouldHave []string `json:"wouldHave,omitempty"`
}

// BreakerStatus sums up the breakers of one operation or one address over all pods.
type BreakerStatus struct {
	// A route's name, a gRPC method, or an HTTP method and path. In a path, `*`
	// stands for a segment that varies or that could be a user's data.
	// +optional
	Operation string `json:"operation,omitempty"`

	// A host or an address that cannot be connected to.
	// +optional
	Address string `json:"address,omitempty"`

	// The worst state among the pods: `HalfOpen` or `Open`.
	State BreakerState `json:"state"`

	// The number of pods in which it is not closed.
	Pods int32 `json:"pods"`

	// Why a breaker entered that state.
	// +optional
	Reason string `json:"reason,omitempty"`
}

// Name returns the operation, or else the address.
func (b BreakerStatus) Name() string { return cmp.Or(b.Operation, b.Address) }

// BreakerCounts counts pods by the state of their breaker.
type BreakerCounts struct {
	// Pods that send calls.
	Closed int32 `json:"closed"`
	// Pods that send only some calls, or in which only some fail.
	HalfOpen int32 `json:"halfOpen"`
	// Pods that reject calls.
	Open int32 `json:"open"`
	// Those of the open pods that the fleet opened, and that saw no failure themselves.
	// +optional
	OpenedByFleet int32 `json:"openedByFleet,omitempty"`
}

// BreakerState is the position of a circuit breaker.
type BreakerState string

// The positions.
const (
	BreakerUnknown  BreakerState = "Unknown"
	BreakerClosed   BreakerState = "Closed"
	BreakerHalfOpen BreakerState = "HalfOpen"
	BreakerOpen     BreakerState = "Open"
)

// Enforcement says what a dependency's rules apply to.
type Enforcement string

// The levels of enforcement.
const (
	EnforcementRequests    Enforcement = "Requests"
	EnforcementConnections Enforcement = "Connections"
	EnforcementNoTraffic   Enforcement = "NoTraffic"
	EnforcementNone        Enforcement = "None"
)
