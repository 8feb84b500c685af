package v1alpha1

// Labels and annotations that users write.
const (
	// InjectKey, as a pod's label or annotation with the value "false", keeps
	// the agent out of that pod.
	InjectKey = "breakwater.dev/inject"

	// OverridePrefix starts the name of a policy's annotation that holds
	// "<Open|Closed|Bypass> until <RFC 3339 time>". A dependency's name,
	// "<dependency>.<route>" or OverrideAll completes it.
	OverridePrefix = "override.breakwater.dev/"
	// OverrideAll stands for every dependency that has no override of its own.
	OverrideAll = "all"
)
