// Package outcome says how a call or an attempt went, and why one has no answer.
package outcome

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Outcome is what a call says about the dependency's health.
type Outcome uint8

const (
	// Neutral says nothing: the call was throttled, rejected or abandoned.
	Neutral Outcome = iota
	// Success is any answer that a healthy dependency gives, "not found" too.
	Success
	// Failure counts towards opening the breaker.
	Failure
)

func (o Outcome) String() string { return [...]string{"neutral", "success", "failure"}[o] }

// Cause is why a call has no answer from the dependency. It is an error so that
// errors.Is(err, resilience.CircuitOpen) works.
type Cause string //nolint:errname // It is mostly used as a label.

func (c Cause) Error() string { return string(c) }

// Rejection reports whether the cause is a rule that turned the call away.
func (c Cause) Rejection() bool { return c == CircuitOpen || c == RateLimited || c == BulkheadFull }

// The causes. Cancelled means that the caller gave up or was at fault, and
// Failed that a function given to Do returned an error.
//
//nolint:errname // As above.
const (
	CircuitOpen   Cause = "circuit-open"
	RateLimited   Cause = "rate-limited"
	BulkheadFull  Cause = "bulkhead-full"
	Timeout       Cause = "timeout"
	ConnectFailed Cause = "connect-failed"
	UpstreamReset Cause = "upstream-reset"
	Cancelled     Cause = "cancelled"
	Failed        Cause = "failed"
)

// Error describes a call or an attempt that has no complete answer.
type Error struct {
	Cause Cause
	// Limit is the rule that was hit, if any, and Value its setting.
	Limit Limit
	Value string
	// RetryAfter is how long until an open breaker next admits a call, or a rate limit has a turn.
	RetryAfter time.Duration
	// Err is the underlying error, if any.
	Err error
}

func (e *Error) Error() string {
	text := string(e.Cause)
	if e.Limit != "" {
		text += fmt.Sprintf(" (%s: %s)", e.Limit, e.Value)
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

// Is matches the error's Cause, and context.DeadlineExceeded if that is Timeout.
func (e *Error) Is(target error) bool {
	return target == e.Cause || target == context.DeadlineExceeded && e.Cause == Timeout
}

// Timeout is what net/url and os.IsTimeout ask an error.
func (e *Error) Timeout() bool { return errors.Is(e, context.DeadlineExceeded) }

// Limit names a rule by its field in a policy.
type Limit string

// The limits. LimitCaller is the deadline that the caller brought along.
const (
	LimitConnect      Limit = "timeouts.connect"
	LimitResponse     Limit = "timeouts.response"
	LimitTotal        Limit = "timeouts.total"
	LimitIdle         Limit = "timeouts.idle"
	LimitCaller       Limit = "deadline"
	LimitBreaker      Limit = "circuitBreaker"
	LimitRate         Limit = "rateLimit.perSecond"
	LimitAdaptive     Limit = "bulkhead.adaptive"
	LimitConcurrent   Limit = "bulkhead.maxConcurrent"
	LimitQueueSize    Limit = "bulkhead.queue.size"
	LimitQueueTimeout Limit = "bulkhead.queue.timeout"
)

// Result is how one attempt, or the rest of a call after its answer began, went.
type Result struct {
	Outcome Outcome
	// Err is nil if the dependency answered.
	Err *Error
	// Retryable says that another attempt might do better. Whether one is
	// safe and affordable is for the executor to decide.
	Retryable bool
	// RetryAfter, if positive, is the delay that the dependency asked for.
	RetryAfter time.Duration
	// Unsent means that the dependency provably did not act on the request.
	Unsent bool
	// Unreachable means that no connection could be made.
	Unreachable bool
	// Connection, unless empty, identifies a connection that was lost and that may
	// have carried other calls too. A breaker counts its loss once.
	Connection string
	// Contested marks an answer that may be an error only because the call's other
	// attempt got there first, such as a conflict over an idempotency key.
	Contested bool
}

// Is reports whether the call ended with no answer for that cause.
func (r *Result) Is(cause Cause) bool { return r.Err != nil && r.Err.Cause == cause }

// DialFailed is the result of an attempt that could not connect.
func DialFailed(err error) Result {
	return Result{Outcome: Failure, Err: &Error{Cause: ConnectFailed, Err: err}, Retryable: true, Unsent: true, Unreachable: true}
}

// Broken is the result when the dependency hung up or talked nonsense.
func Broken(err error) Result {
	return Result{Outcome: Failure, Err: &Error{Cause: UpstreamReset, Err: err}, Retryable: true}
}

// Refused is Broken for a request that the dependency provably did not act on.
func Refused(err error) Result {
	result := Broken(err)
	result.Unsent = true
	return result
}

// Abandoned is the result when the caller gave up, or sent nonsense.
func Abandoned(err error) Result {
	return Result{Outcome: Neutral, Err: &Error{Cause: Cancelled, Err: err}}
}
