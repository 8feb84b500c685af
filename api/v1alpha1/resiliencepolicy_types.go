package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ResiliencePolicy gives the pods that it selects timeouts, retries, circuit
// breakers, bulkheads and fallbacks for their calls to each dependency.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=rp
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Enforced",type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].status`
// +kubebuilder:printcolumn:name="Agents",type=string,JSONPath=`.status.agents`
// +kubebuilder:printcolumn:name="Open",type=string,JSONPath=`.status.open`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reason",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Enforced")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Enforced")].message`
type ResiliencePolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The pods to protect, and the rules for their calls.
	// +required
	Spec ResiliencePolicySpec `json:"spec"`

	// What the operator and the agents observe.
	// +optional
	// +kubebuilder:default:={"observedGeneration":-1}
	Status ResiliencePolicyStatus `json:"status,omitzero"`
}

// ResiliencePolicyList is a list of policies.
// +kubebuilder:object:root=true
type ResiliencePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ResiliencePolicy `json:"items"`
}

// ResiliencePolicySpec selects pods and lists their dependencies.
type ResiliencePolicySpec struct {
	// The pods of this namespace whose calls are protected. `{}` selects every
	// pod. A pod gets the agent when it is created, so pods that are older than
	// their first policy need a restart.
	// +required
	Selector metav1.LabelSelector `json:"selector"`

	// `Enforce` applies the rules. `Observe` changes nothing on the wire, and
	// reports in metrics and status what the rules would have done.
	// Default: `Enforce`.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// How the agent is added to pods. A change takes effect in new pods.
	// +optional
	Agent Agent `json:"agent,omitzero"`

	// Rules for every dependency. A dependency's own values, tier and profile
	// override them field by field.
	// +optional
	Defaults Rules `json:"defaults,omitzero"`

	// Makes a dependency of every TCP port of every Service that it selects, also of those
	// made later. `{}` selects this namespace's. A dependency that is named wins.
	// Default: none.
	// +optional
	AllServices *AllServices `json:"allServices,omitempty"`

	// What the pods call. Traffic to anything else is untouched. A policy holds
	// at most 100 dependencies, 256 routes and 128 KiB of static bodies.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="self.all(a, !has(a.localPort) || self.exists_one(b, has(b.localPort) && a.localPort == b.localPort))",message="two dependencies have the same localPort"
	// +kubebuilder:validation:XValidation:rule="self.all(a, !has(a.host) || !has(a.port) || self.exists_one(b, has(b.port) && a.port == b.port && has(b.host) && a.host == b.host))",message="two dependencies have the same target: host and port"
	// +kubebuilder:validation:XValidation:rule="self.all(a, !has(a.service) || !has(a.port) || self.exists_one(b, has(b.port) && a.port == b.port && has(b.service) && a.service.name == b.service.name && (has(a.service.__namespace__) ? has(b.service.__namespace__) && a.service.__namespace__ == b.service.__namespace__ : !has(b.service.__namespace__))))",message="two dependencies have the same target: service and port"
	Dependencies []Dependency `json:"dependencies,omitempty"`
}

// AllServices selects up to 1,000 Services. The API server, DNS and the operator are left out.
type AllServices struct {
	// The namespaces of the Services. Default: the policy's.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	Namespaces []NamespaceName `json:"namespaces,omitempty"`

	// The labels of the Services. Default: all of them.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// Mode says whether rules are applied or only counted.
// +kubebuilder:validation:Enum=Enforce;Observe
type Mode string

// The modes.
const (
	ModeEnforce Mode = "Enforce"
	ModeObserve Mode = "Observe"
)

// Agent configures the sidecar. Where several policies select a pod, each
// setting comes from the first by precedence that writes it.
type Agent struct {
	// How calls reach the agent. `Transparent` diverts them with nftables, which
	// needs an init container with NET_ADMIN or, under Pod Security `baseline` and
	// `restricted`, the node installer. `Proxy` sets HTTP_PROXY and needs neither. Default: `Transparent`,
	// since it works with every client and fails open.
	// +optional
	Capture Capture `json:"capture,omitempty"`

	// Rolls Deployments whose pods lack the agent, a Secret or this way to
	// capture: one at a time in each namespace, and once for each need. Paused
	// Deployments and those with the Recreate strategy are left alone.
	// Default: false, since a restart is the owner's decision.
	// +optional
	RestartWorkloads *bool `json:"restartWorkloads,omitempty"`

	// The agent's CPU and memory. Values that Kubernetes would refuse are skipped
	// and reported in status, so that pods still start.
	// +optional
	Resources Resources `json:"resources,omitzero"`
}

// Capture says how calls reach the agent.
// +kubebuilder:validation:Enum=Transparent;Proxy
type Capture string

// The ways to capture.
const (
	CaptureTransparent Capture = "Transparent"
	CaptureProxy       Capture = "Proxy"
)

// Resources are a container's requests and limits.
type Resources struct {
	// What the scheduler reserves. Default: 10m of CPU and 32Mi of memory, which
	// cover an agent under light load.
	// +optional
	Requests ResourceList `json:"requests,omitzero"`

	// The most that the agent may use. Default: 128Mi of memory plus twice the
	// size of its caches, and no CPU limit, since a throttled agent delays every
	// call. A namespace that demands a CPU limit gets its own default, or 500m.
	// +optional
	Limits ResourceList `json:"limits,omitzero"`
}

// ResourceList is an amount of CPU and of memory.
type ResourceList struct {
	// Cores, such as `100m` or `1`.
	// +optional
	CPU Quantity `json:"cpu,omitempty"`

	// Bytes, such as `64Mi`.
	// +optional
	Memory Quantity `json:"memory,omitempty"`
}
