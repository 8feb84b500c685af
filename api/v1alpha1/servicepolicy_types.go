package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ServicePolicy holds an owner's rules for calls to the Service of the same name and
// namespace. Every ResiliencePolicy that has the Service as a dependency inherits them.
// It injects no agent.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=sp
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Applied",type=string,JSONPath=`.status.conditions[?(@.type=="Applied")].reason`
// +kubebuilder:printcolumn:name="Callers",type=integer,JSONPath=`.status.callers`
// +kubebuilder:printcolumn:name="Open",type=integer,JSONPath=`.status.pods.open`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ServicePolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The rules for calls to the Service.
	// +required
	Spec ServicePolicySpec `json:"spec"`

	// What the operator and the callers' agents observe.
	// +optional
	// +kubebuilder:default:={"observedGeneration":-1}
	Status ServicePolicyStatus `json:"status,omitzero"`
}

// ServicePolicyList is a list of owners' policies.
// +kubebuilder:object:root=true
type ServicePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ServicePolicy `json:"items"`
}

// ServicePolicySpec overrides a caller's defaults, and gives way to what the caller writes on
// its dependency. It holds nothing that could redirect a caller's traffic or read its Secrets.
type ServicePolicySpec struct {
	Rules `json:",inline"`

	// Bounds how often each calling pod calls the Service. Default: none.
	// +optional
	RateLimit *RateLimit `json:"rateLimit,omitempty"`

	// Requests with rules of their own. The first route that matches wins, after all of the
	// caller's routes.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	Routes []ServiceRoute `json:"routes,omitempty"`
}

// ServiceRoute is an owner's word on some of a Service's requests.
// +kubebuilder:validation:XValidation:rule="!has(self.streaming) || !self.streaming || !has(self.timeouts) || !has(self.timeouts.total)",fieldPath=".timeouts.total",message="a streaming route has no total timeout: use response or idle"
type ServiceRoute struct {
	// The name in status, metrics, logs and the override annotation.
	// +required
	Name Name `json:"name"`

	// The requests that belong to the route. Default: all of them.
	// +optional
	Match RouteMatch `json:"match,omitzero"`

	// `true` declares that the server may get these requests twice. With `false`, no caller
	// retries, hedges or queues one of these writes once it is sent, whatever its own policy
	// says. Default: the caller's rules decide.
	// +optional
	Idempotent *bool `json:"idempotent,omitempty"`

	// Declares long polls and streams, as on a caller's route. Default: false.
	// +optional
	Streaming bool `json:"streaming,omitempty"`

	// Overrides the dependency's timeouts, field by field.
	// +optional
	Timeouts Timeouts `json:"timeouts,omitzero"`

	// Overrides the dependency's retry rules, field by field.
	// +optional
	Retry RetryRules `json:"retry,omitzero"`

	// Gives the route breakers of its own, which override the dependency's rules field by field.
	// +optional
	CircuitBreaker *BreakerRules `json:"circuitBreaker,omitempty"`
}

// ServicePolicyStatus counts the Service's callers and their breakers.
type ServicePolicyStatus struct {
	// The generation that this status describes; -1 until the operator has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Ready, Applied and Degraded, and while it is true, Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// The number of policies that have the Service as a dependency.
	// +optional
	Callers int32 `json:"callers"`

	// The calling pods, by the state of their breaker for the Service.
	// +optional
	Pods BreakerCounts `json:"pods"`
}
