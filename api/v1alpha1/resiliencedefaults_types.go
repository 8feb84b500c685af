package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ResilienceDefaults gives every ResiliencePolicy in the namespaces that it selects
// an organisation's values in place of the built-in ones. It injects no agent.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,path=resiliencedefaults,singular=resiliencedefault,shortName=rd
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Policies",type=integer,JSONPath=`.status.policies`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ResilienceDefaults struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The namespaces, and the values for their policies.
	// +required
	Spec ResilienceDefaultsSpec `json:"spec"`

	// What the operator observes.
	// +optional
	// +kubebuilder:default:={"observedGeneration":-1}
	Status ResilienceDefaultsStatus `json:"status,omitzero"`
}

// ResilienceDefaultsList is a list of defaults.
// +kubebuilder:object:root=true
type ResilienceDefaultsList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ResilienceDefaults `json:"items"`
}

// ResilienceDefaultsSpec selects namespaces and gives their defaults.
type ResilienceDefaultsSpec struct {
	// The namespaces whose policies inherit these values. Where several objects select
	// one, each value comes from the first that writes it: one with a selector before one
	// without, then the older. Default: all namespaces.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Rules for every dependency, below all that a policy or a ServicePolicy writes.
	// Like the built-in ones, these timeouts cut no stream and no body that is moving.
	// +optional
	Defaults Rules `json:"defaults,omitzero"`

	// How the agent is added to pods, where no policy of the pod says.
	// +optional
	Agent Agent `json:"agent,omitzero"`
}

// ResilienceDefaultsStatus says whether the defaults are valid, and who inherits them.
type ResilienceDefaultsStatus struct {
	// The generation that this status describes; -1 until the operator has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Ready, and while it is true, Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// The number of policies in the selected namespaces.
	// +optional
	Policies int32 `json:"policies"`
}
