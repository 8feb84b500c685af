package resilience

import "github.com/breakwater-dev/breakwater/internal/outcome"

type (
	// Error describes a call that has no complete answer. Its fields are the Cause, the
	// Limit that was hit and its Value, the time until a retry could be admitted
	// (RetryAfter), and the underlying Err. It matches its Cause under errors.Is.
	Error = outcome.Error
	// Cause is why a call has no answer from the dependency.
	Cause = outcome.Cause //nolint:errname // It is mostly used as a label.
)

// The causes. Cancelled means that the caller gave up or was at fault, and Failed that
// a function given to Do returned an error.
//
//nolint:errname // As above.
const (
	CircuitOpen   = outcome.CircuitOpen
	RateLimited   = outcome.RateLimited
	BulkheadFull  = outcome.BulkheadFull
	Timeout       = outcome.Timeout
	ConnectFailed = outcome.ConnectFailed
	UpstreamReset = outcome.UpstreamReset
	Cancelled     = outcome.Cancelled
	Failed        = outcome.Failed
)

// Limit names the rule that an Error hit, by its field in a policy.
type Limit = outcome.Limit

// The limits. LimitCaller is the deadline that the caller brought along.
const (
	LimitConnect      = outcome.LimitConnect
	LimitResponse     = outcome.LimitResponse
	LimitTotal        = outcome.LimitTotal
	LimitIdle         = outcome.LimitIdle
	LimitCaller       = outcome.LimitCaller
	LimitBreaker      = outcome.LimitBreaker
	LimitRate         = outcome.LimitRate
	LimitAdaptive     = outcome.LimitAdaptive
	LimitConcurrent   = outcome.LimitConcurrent
	LimitQueueSize    = outcome.LimitQueueSize
	LimitQueueTimeout = outcome.LimitQueueTimeout
)
