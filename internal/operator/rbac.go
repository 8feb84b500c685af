package operator

// The operator's rights. `make generate` writes them to config/rbac/role.yaml.

// Breakwater's own kinds.
// +kubebuilder:rbac:groups=breakwater.dev,resources=resiliencepolicies,verbs=list;watch
// +kubebuilder:rbac:groups=breakwater.dev,resources=servicepolicies;resiliencedefaults,verbs=get;list;watch
// +kubebuilder:rbac:groups=breakwater.dev,resources=resiliencepolicies/status;servicepolicies/status;resiliencedefaults/status,verbs=update

// Each policy's ConfigMap. The garbage collector deletes it.
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;update

// What policies select and name, and what a namespace demands of an added container.
// +kubebuilder:rbac:groups="",resources=pods;services;limitranges;resourcequotas,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch

// The pods behind each Service that a policy balances over.
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch

// Events on policies.
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Agents prove their pod with a token.
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create

// The webhooks' caBundle.
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,resourceNames=breakwater,verbs=get;list;watch;patch

// The certificates and leader election, in the operator's namespace. RBAC cannot limit `create` by name.
// +kubebuilder:rbac:namespace=breakwater-system,groups="",resources=secrets;events,verbs=create
// +kubebuilder:rbac:namespace=breakwater-system,groups="",resources=secrets,resourceNames=breakwater-operator-tls,verbs=get;list;watch;update
// +kubebuilder:rbac:namespace=breakwater-system,groups=coordination.k8s.io,resources=leases,verbs=create
// +kubebuilder:rbac:namespace=breakwater-system,groups=coordination.k8s.io,resources=leases,resourceNames=breakwater-operator,verbs=get;update

// Only spec.agent.restartWorkloads needs this, so it is a role of its own.
// +kubebuilder:rbac:roleName=breakwater-restarter,groups=apps,resources=deployments,verbs=list;patch
