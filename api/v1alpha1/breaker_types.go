package v1alpha1

// CircuitBreaker is a dependency's breaker rules and their scope.
// +kubebuilder:validation:XValidation:rule="!has(self.strategy) || self.strategy != 'Adaptive' || !has(self.scope) || self.scope != 'Fleet'",fieldPath=".scope",message="Fleet needs strategy Classic"
type CircuitBreaker struct {
	BreakerRules `json:",inline"`

	// With `Fleet`, a quorum of open breakers opens those of all the policy's
	// pods, and only a few pods probe. Default: `Pod`, where each decides alone.
	// +optional
	Scope BreakerScope `json:"scope,omitempty"`

	// The share of pods whose own breakers must open before a `Fleet` does. It
	// takes at least two pods, on two nodes if the policy has them. Default: 20.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	QuorumPercent int32 `json:"quorumPercent,omitempty"`
}

// BreakerRules configure each pod's breakers. They count calls after their
// retries, not attempts.
// +kubebuilder:validation:XValidation:rule="!has(self.strategy) || self.strategy != 'Adaptive' || !(has(self.openDuration) || has(self.maxOpenDuration) || has(self.halfOpenProbes) || has(self.successThreshold))",fieldPath=".strategy",message="openDuration, maxOpenDuration, halfOpenProbes and successThreshold need strategy Classic"
// +kubebuilder:validation:XValidation:rule="!has(self.openDuration) || !has(self.maxOpenDuration) || duration(self.openDuration) <= duration(self.maxOpenDuration)",fieldPath=".maxOpenDuration",message="maxOpenDuration must not be shorter than openDuration"
type BreakerRules struct {
	// Turns the breaker off. Default: false.
	// +optional
	Disabled *bool `json:"disabled,omitempty"`

	// `Adaptive` judges each operation and address by itself, rejects only what keeps
	// failing, and comes back with the first success. `Classic` is one breaker for all
	// calls, with a fixed open time. Default: `Classic` if the policy writes
	// `openDuration`, `maxOpenDuration`, `halfOpenProbes`, `successThreshold`,
	// `consecutiveFailures` or `scope: Fleet`, and otherwise `Adaptive`.
	// +optional
	Strategy BreakerStrategy `json:"strategy,omitempty"`

	// The share of failed calls in the window at which a Classic breaker opens,
	// and an Adaptive one goes half-open. Default: 50, so that a partial failure
	// does not become a total one; 30 for the Critical tier.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	FailureRatePercent int32 `json:"failureRatePercent,omitempty"`

	// The calls that the window must hold before rates count. Default: 20, since
	// a rate over fewer is mostly chance.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000000
	MinimumCalls int32 `json:"minimumCalls,omitempty"`

	// How far back calls are counted. Default: 10s, so that earlier successes do
	// not hide an outage for long.
	// +optional
	Window Duration `json:"window,omitempty"`

	// Failures in a row that open the breaker. A written value always applies.
	// Default: 20 for Adaptive. For Classic 5, and only while the window holds fewer
	// than `minimumCalls`, since busy callers see short runs of failures by chance.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000000
	ConsecutiveFailures int32 `json:"consecutiveFailures,omitempty"`

	// Calls that take longer than this are slow. Default: none, which turns the
	// slow-call rule off, since no one value suits every dependency.
	// +optional
	SlowCallDuration Duration `json:"slowCallDuration,omitempty"`

	// The share of slow calls in the window at which the breaker opens.
	// Default: 80, above the failure rate because slow calls still succeed.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	SlowCallRatePercent int32 `json:"slowCallRatePercent,omitempty"`

	// How long an open Classic breaker rejects calls before it probes. If dial errors
	// opened it, the first successful background dial ends the wait. Default: 30s,
	// about the time that a pod takes to be replaced, or `maxOpenDuration` if that
	// is shorter.
	// +optional
	OpenDuration Duration `json:"openDuration,omitempty"`

	// Makes a Classic breaker's open time double after each failed probe, up to this.
	// Default: none, so that recovery is never noticed late.
	// +optional
	MaxOpenDuration Duration `json:"maxOpenDuration,omitempty"`

	// The calls that a half-open Classic breaker admits at once. Default: 3, too few to
	// hurt a recovering server.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	HalfOpenProbes int32 `json:"halfOpenProbes,omitempty"`

	// The successful probes that close a Classic breaker; one failure reopens it.
	// Default: 3, so that one lucky call does not.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	SuccessThreshold int32 `json:"successThreshold,omitempty"`

	// HTTP statuses that count as failures, besides dial errors, resets and
	// timeouts; `[]` means none. Default: every 5xx but 501, since the rest say
	// nothing of the server's health.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=200
	FailureStatusCodes []StatusCode `json:"failureStatusCodes,omitzero"`

	// gRPC statuses that count as failures; `[]` means none. Default: Unavailable,
	// DeadlineExceeded, Internal, Unknown and DataLoss, the server's own faults.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	FailureGRPCCodes []GRPCCode `json:"failureGrpcCodes,omitzero"`
}

// BreakerStrategy is how breakers open and recover.
// +kubebuilder:validation:Enum=Adaptive;Classic
type BreakerStrategy string

// The strategies.
const (
	BreakerAdaptive BreakerStrategy = "Adaptive"
	BreakerClassic  BreakerStrategy = "Classic"
)

// BreakerScope says whose failures open a pod's breaker.
// +kubebuilder:validation:Enum=Pod;Fleet
type BreakerScope string

// The scopes.
const (
	BreakerScopePod   BreakerScope = "Pod"
	BreakerScopeFleet BreakerScope = "Fleet"
)
