package v1alpha1

// The types of a policy's conditions.
const (
	// ConditionReady says that this generation is valid, delivered, and run by
	// every connected agent. Neither Enforced nor Degraded affects it.
	ConditionReady = "Ready"
	// ConditionReconciling is present while Ready is expected to become true.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present while Ready cannot become true unaided.
	ConditionStalled = "Stalled"
	// ConditionEnforced says that every selected running pod enforces all of the policy.
	ConditionEnforced = "Enforced"
	// ConditionApplied says that a ServicePolicy has callers, and that they are given its rules
	// as written. Whether their pods enforce them is in their own Enforced.
	ConditionApplied = "Applied"
	// ConditionDegraded says that some breaker is not closed.
	ConditionDegraded = "Degraded"
)

// Reasons for Ready, Reconciling and Stalled.
const (
	ReasonDelivered         = "Delivered"
	ReasonValid             = "Valid"
	ReasonRollingOut        = "RollingOut"
	ReasonDeliveryFailed    = "DeliveryFailed"
	ReasonInvalidPolicy     = "InvalidPolicy"
	ReasonConfigMapConflict = "ConfigMapConflict"
	ReasonAgentRefused      = "AgentRefused"
)

// Reasons for Enforced.
const (
	ReasonEnforced          = "Enforced"
	ReasonNoPods            = "NoPods"
	ReasonAgentsStarting    = "AgentsStarting"
	ReasonObserving         = "Observing"
	ReasonOverridden        = "Overridden"
	ReasonInvalidOverride   = "InvalidOverride"
	ReasonPodsExcluded      = "PodsExcluded"
	ReasonCaptureRefused    = "CaptureRefused"
	ReasonPodsNeedRestart   = "PodsNeedRestart"
	ReasonAgentUnreachable  = "AgentUnreachable"
	ReasonCaptureFailed     = "CaptureFailed"
	ReasonCaptureBypassed   = "CaptureBypassed"
	ReasonServiceMissing    = "ServiceMissing"
	ReasonConflict          = "Conflict"
	ReasonAgentOutdated     = "AgentOutdated"
	ReasonDependencyProblem = "DependencyProblem"
	ReasonRulesInactive     = "RulesInactive"
	ReasonBalancingInactive = "BalancingInactive"
	ReasonNoDependencies    = "NoDependencies"
	ReasonTooManyServices   = "TooManyServices"
	ReasonCallsGoAround     = "CallsGoAround"
	ReasonResourcesSkipped  = "ResourcesSkipped"
)

// Reasons for Applied, besides those that it shares with Enforced.
const (
	ReasonApplied   = "Applied"
	ReasonNoCallers = "NoCallers"
)

// Reasons for Degraded, and for the Events of a breaker's transitions.
const (
	ReasonBreakerOpen     = "BreakerOpen"
	ReasonBreakerHalfOpen = "BreakerHalfOpen"
	ReasonBreakerClosed   = "BreakerClosed"
	ReasonNoAgents        = "NoAgents"
)
