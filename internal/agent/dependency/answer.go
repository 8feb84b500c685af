package dependency

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// The fields by which the agent tells a caller what it did.
const (
	fieldError        = "Breakwater-Error"
	fieldSent         = "Breakwater-Sent"
	fieldDegraded     = "Breakwater-Degraded"
	fieldAttempts     = "Breakwater-Attempts"
	fieldFault        = "Breakwater-Fault"
	fieldRetrySkipped = "Breakwater-Retry-Skipped"
)

// Answer is a response that the agent gives itself. The protocol frames it, and
// does not change it.
type Answer struct {
	Status   int
	Fields   header.List
	Body     []byte
	Trailers header.List // gRPC only
}

// HasBody reports whether the status allows a body, even an empty one.
func (a *Answer) HasBody() bool {
	return a.Status != http.StatusNoContent && a.Status != http.StatusNotModified
}

// problem is the body of an error answer (RFC 9457).
type problem struct {
	Title      string `json:"title"`
	Status     int    `json:"status"`
	Detail     string `json:"detail"`
	Error      string `json:"error"`
	Policy     string `json:"policy,omitempty"`
	Dependency string `json:"dependency,omitempty"`
	Route      string `json:"route,omitempty"`
	Limit      string `json:"limit,omitempty"`
	// RetryAfter is the seconds until the breaker or the rate limit next admits a call.
	RetryAfter int `json:"retryAfter,omitempty"`
}

// BadRequest is the answer to a request that the agent cannot carry.
func BadRequest(status int, cause error, sent bool) *Answer {
	p := problem{Status: status, Error: "bad-request", Detail: "breakwater: " + cause.Error()}
	return p.answer(p.fields(sent))
}

// failure is the answer to a call that ended with err.
func (l *leg) failure(err *outcome.Error, sent bool) *Answer {
	marks, request := l.marks(""), &l.call.Request
	why := reason{cause: err.Cause, limit: err.Limit, value: err.Value}
	if err.Cause == outcome.CircuitOpen || err.Cause == outcome.RateLimited {
		why.retryAfter = max(1, int(math.Ceil(err.RetryAfter.Seconds())))
	}
	if !err.Cause.Rejection() || sent || marks != nil {
		return l.word(err, why.retryAfter, marks, sent)
	}
	if request.Kind == GRPC {
		why.grpcType = request.Fields.Get("content-type")
	}
	last := l.route.rejection.Load()
	if last == nil || last.reason != why {
		last = &rejection{why, l.word(err, why.retryAfter, nil, false)}
		l.route.rejection.Store(last)
	}
	return last.answer
}

// rejection is the answer that a route last turned a call away with. Such calls
// come in floods, and wording the answer would be most of their cost.
type rejection struct {
	reason
	answer *Answer
}

// reason is all that differs between a route's rejections.
type reason struct {
	cause      outcome.Cause
	limit      outcome.Limit
	value      string
	retryAfter int // seconds, or zero
	grpcType   string
}

func (l *leg) word(err *outcome.Error, retryAfter int, marks header.List, sent bool) *Answer {
	p := l.problem(err)
	fields := slices.Concat(marks, p.fields(sent))
	p.RetryAfter = retryAfter
	// Clients sleep on Retry-After, which would hold the threads that a breaker frees.
	if err.Cause == outcome.RateLimited {
		fields = fields.With("Retry-After", strconv.Itoa(retryAfter))
	}
	if l.call.Request.Kind == GRPC {
		return l.call.Request.grpcAnswer(append(fields, p.grpcStatus()...))
	}
	return p.answer(fields)
}

// BrokenStatus returns the trailers for a gRPC call that err has cut short.
// Where the rules do not act, they say only what a client would have concluded.
func (c *Call) BrokenStatus(err *outcome.Error) header.List {
	l := &c.primary
	if c.answer != nil {
		l = c.answer.leg
	}
	if p := l.problem(err); l.Enforced() {
		return append(p.fields(true), p.grpcStatus()...)
	}
	return problem{Error: string(err.Cause), Detail: err.Error()}.grpcStatus()
}

func (l *leg) problem(err *outcome.Error) problem {
	p := problem{
		Status: http.StatusBadGateway, Error: string(err.Cause), Detail: "breakwater: " + err.Error(),
		Policy: l.to.policy, Dependency: l.to.name, Route: l.route.Name, Limit: string(err.Limit),
	}
	if l.to.Named() {
		p.Detail = fmt.Sprintf("breakwater: dependency %s of policy %s: %v", p.Dependency, p.Policy, err)
	}
	switch err.Cause {
	case outcome.CircuitOpen, outcome.BulkheadFull:
		p.Status = http.StatusServiceUnavailable
	case outcome.RateLimited:
		p.Status = http.StatusTooManyRequests
	case outcome.Timeout:
		p.Status = http.StatusGatewayTimeout
	default:
	}
	return p
}

func (p problem) fields(sent bool) header.List {
	certainty := "no"
	if sent {
		certainty = "maybe"
	}
	return header.List{}.With(fieldError, p.Error).With(fieldSent, certainty)
}

func (p problem) answer(fields header.List) *Answer {
	p.Title = http.StatusText(p.Status)
	body, _ := json.Marshal(p) // strings and a number cannot fail
	return &Answer{Status: p.Status, Fields: fields.With("Content-Type", "application/problem+json"), Body: append(body, '\n')}
}

func (p problem) grpcStatus() header.List {
	code := classify.GRPCCode(outcome.Cause(p.Error))
	return header.List{}.With("grpc-status", strconv.Itoa(code)).With("grpc-message", percentEncode(p.Detail))
}

// grpcAnswer has the request's content type, since that names the codec.
func (r *Request) grpcAnswer(fields header.List) *Answer {
	return &Answer{Status: http.StatusOK, Fields: fields.With("Content-Type", r.Fields.Get("content-type"))}
}

// percentEncode escapes what gRPC's Status-Message may not hold.
func percentEncode(message string) string {
	var out strings.Builder
	for _, b := range []byte(message) {
		if b < ' ' || b > '~' || b == '%' {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// marks returns the fields that say what it took to answer. A plain success has none.
func (l *leg) marks(degraded executor.Fallback) header.List {
	var fields header.List
	if degraded != "" {
		fields = fields.With(fieldDegraded, string(degraded))
	}
	if l.Attempts() > 1 {
		fields = fields.With(fieldAttempts, strconv.Itoa(l.Attempts()))
	}
	if l.last != nil && l.last.struck != "" {
		fields = fields.With(fieldFault, string(l.last.struck))
	}
	if l.Skipped() != "" {
		fields = fields.With(fieldRetrySkipped, string(l.Skipped()))
	}
	if l.call.unqueued != "" {
		fields = fields.With(fieldQueueSkipped, string(l.call.unqueued))
	}
	return fields
}
