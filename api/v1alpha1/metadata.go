package v1alpha1

// Labels and annotations that users write.
const (
	// InjectKey, as a pod's label or annotation with the value "false", keeps
	// the agent out of that pod.
	InjectKey = "breakwater.dev/inject"

	// RequiredKey, as a pod's label with the value "true", has the pod refused while it
	// cannot get the agent.
	RequiredKey = "breakwater.dev/required"

	// OverridePrefix starts the name of a policy's annotation that holds
	// "<Open|Closed|Bypass> until <RFC 3339 time>". A dependency's name,
	// "<dependency>.<route>" or OverrideAll completes it. On a ServicePolicy, a
	// route's name or OverrideAll does.
	OverridePrefix = "override.breakwater.dev/"
	// OverrideAll stands for every dependency that has no override of its own.
	OverrideAll = "all"
)
