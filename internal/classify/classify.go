// Package classify says what an HTTP status or a gRPC code means for retries
// and for the breaker. The agent and the adapters for Go programs share it.
package classify

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// gRPC status codes, here so that those who do not speak gRPC need not link it.
const (
	GRPCUnknown           = 2
	GRPCDeadlineExceeded  = 4
	GRPCResourceExhausted = 8
	GRPCInternal          = 13
	GRPCUnavailable       = 14
	GRPCDataLoss          = 15
)

var grpcFailures = []int{GRPCUnknown, GRPCDeadlineExceeded, GRPCInternal, GRPCUnavailable, GRPCDataLoss}

// Rules sort requests and answers.
type Rules struct {
	// RetryMethods may be sent again, as may any request that has a value for
	// IdempotencyHeader.
	RetryMethods      []string
	IdempotencyHeader string

	// The answers that are worth another attempt.
	RetryStatusCodes, RetryGRPCCodes []int
	// The answers that count against the breaker. Nil is every 5xx but 501, and
	// Unavailable, DeadlineExceeded, Internal, Unknown and DataLoss.
	FailureStatusCodes, FailureGRPCCodes []int
}

// Default returns the built-in rules.
func Default() Rules {
	return Rules{
		RetryMethods:     []string{http.MethodGet, http.MethodHead, http.MethodOptions},
		RetryStatusCodes: []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout},
		RetryGRPCCodes:   []int{GRPCUnavailable},
	}
}

// Field returns the first value of a message's field, or "".
type Field func(name string) string

// Idempotent reports whether a request may be sent again.
func (r *Rules) Idempotent(method string, field Field) bool {
	return slices.Contains(r.RetryMethods, method) || r.IdempotencyHeader != "" && field(r.IdempotencyHeader) != ""
}

// HTTP judges a response.
func (r *Rules) HTTP(status int, field Field) outcome.Result {
	failure := status >= 500 && status != http.StatusNotImplemented
	if r.FailureStatusCodes != nil {
		failure = slices.Contains(r.FailureStatusCodes, status)
	}
	result := outcome.Result{
		Outcome:   outcomeOf(failure, status == http.StatusTooManyRequests),
		Retryable: slices.Contains(r.RetryStatusCodes, status),
	}
	if result.Retryable {
		result.RetryAfter = retryAfter(field("retry-after"))
	}
	return result
}

// GRPC judges a call's status and trailers.
func (r *Rules) GRPC(code int, trailer Field) outcome.Result {
	failures := r.FailureGRPCCodes
	if failures == nil {
		failures = grpcFailures
	}
	result := outcome.Result{
		Outcome:   outcomeOf(slices.Contains(failures, code), code == GRPCResourceExhausted),
		Retryable: slices.Contains(r.RetryGRPCCodes, code),
	}
	if !result.Retryable {
		return result
	}
	// gRFC A6: a pushback that is not a delay means "do not retry".
	if pushback := trailer("grpc-retry-pushback-ms"); pushback != "" {
		result.RetryAfter, result.Retryable = wholeUnits(pushback, time.Millisecond)
	}
	return result
}

func outcomeOf(failure, throttled bool) outcome.Outcome {
	switch {
	case failure:
		return outcome.Failure
	case throttled:
		return outcome.Neutral
	}
	return outcome.Success
}

// retryAfter reads seconds or a date (RFC 9110, section 10.2.3). Anything else is zero.
func retryAfter(value string) time.Duration {
	if delay, ok := wholeUnits(value, time.Second); ok {
		return delay
	}
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	return 0
}

// wholeUnits takes a number that is too large for the largest that it reads.
func wholeUnits(value string, unit time.Duration) (time.Duration, bool) {
	n, err := strconv.ParseUint(value, 10, 32)
	return time.Duration(n) * unit, err == nil || errors.Is(err, strconv.ErrRange)
}

// GRPCCode returns the code that stands for an error of the executor's.
func GRPCCode(cause outcome.Cause) int {
	switch cause {
	case outcome.Timeout:
		return GRPCDeadlineExceeded
	case outcome.RateLimited:
		return GRPCResourceExhausted
	default:
		return GRPCUnavailable
	}
}

// EventStream is the media type of a response that is a stream once it has begun.
const EventStream = "text/event-stream"
