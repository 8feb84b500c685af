// Package resiliencegrpc applies a resilience.Guard to a gRPC client, with the
// rules that the agent applies to gRPC.
package resiliencegrpc

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/pkg/resilience"
)

// Interceptor protects the calls of a connection to one dependency. Pass Unary
// to grpc.WithChainUnaryInterceptor and Stream to grpc.WithChainStreamInterceptor.
//
// Its own errors have the code Unavailable, ResourceExhausted or DeadlineExceeded,
// and wrap a *resilience.Error. The connection dials, so Timeouts.Connect does not apply.
type Interceptor struct {
	Guard *resilience.Guard
	// Idempotent lists what may be sent again: methods, as "/shop.Payments/Quote",
	// and whole services, as "/shop.Catalog/".
	Idempotent []string
	// Rules sort calls and statuses. Nil is classify.Default.
	Rules *classify.Rules
}

var defaultRules = classify.Default()

// Unary is a grpc.UnaryClientInterceptor that applies every rule.
func (i *Interceptor) Unary(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	x := i.newExchange(ctx, method)
	x.send = func(ctx context.Context, end *ending) error {
		return invoke(ctx, method, request, reply, conn, end.options(options)...)
	}
	if err := i.Guard.Executor().Run(ctx, &x.call, x); err != nil {
		return statusError{err}
	}
	x.call.End(x.call.Result())
	return x.answer
}

// exchange is the executor.Work of one call.
type exchange struct {
	call    executor.Call
	attempt *executor.Attempt // the last
	ctx     context.Context
	rules   *classify.Rules
	send    func(context.Context, *ending) error
	answer  error // the dependency's latest status
}

func (i *Interceptor) newExchange(ctx context.Context, method string) *exchange {
	rules := cmp.Or(i.Rules, &defaultRules)
	service := method[:strings.LastIndexByte(method, '/')+1]
	idempotent := slices.Contains(i.Idempotent, method) || slices.Contains(i.Idempotent, service) ||
		rules.Idempotent("POST", func(name string) string {
			outgoing, _ := metadata.FromOutgoingContext(ctx)
			return first(outgoing)(name)
		})
	x, guard := &exchange{ctx: ctx, rules: rules}, i.Guard.Executor()
	guard.Prepare(ctx, &x.call, breaker.Subject{Operation: guard.Operations.GRPC(method)}, idempotent)
	return x
}

func (x *exchange) Attempt(caller context.Context, attempt *executor.Attempt) outcome.Result {
	x.attempt = attempt
	deadline := attempt.Deadline()
	ctx, cancel := deadline.Context(caller) // a stream's is the caller's itself
	defer cancel()
	end := new(ending)
	err := x.send(ctx, end)
	if err == nil {
		x.answer = nil
		return x.rules.GRPC(int(codes.OK), first(nil))
	}
	result := x.judge(err, end, deadline)
	if result.Err == nil {
		x.answer = err
	}
	return result
}

// ending is what gRPC tells of a call once that has finished.
type ending struct {
	server            peer.Peer
	headers, trailers metadata.MD
}

// options returns the caller's options, and those that fill e in.
func (e *ending) options(callers []grpc.CallOption) []grpc.CallOption {
	return append(slices.Clip(callers), grpc.Peer(&e.server), grpc.Header(&e.headers), grpc.Trailer(&e.trailers))
}

// judge says what it means that a call with that deadline finished with err.
func (x *exchange) judge(err error, end *ending, deadline executor.Deadline) outcome.Result {
	code := status.Code(err)
	// Without a peer, no connection was ever given the call.
	unsent := err != nil && end.server.Addr == nil
	// A status that the server sends with no headers before it has a content type.
	unanswered := len(end.headers) == 0 && len(end.trailers) == 0

	result := x.rules.GRPC(int(code), first(end.trailers))
	switch {
	case code == codes.Canceled && x.ctx.Err() != nil:
		result = outcome.Abandoned(x.ctx.Err())
	// The server has the deadline too, and may be the first to notice it.
	case code == codes.DeadlineExceeded && deadline.Passed(time.Now().Add(deadline.Length/100)):
		result = deadline.Expired()
	case code == codes.Unavailable && unsent:
		result = outcome.DialFailed(err)
	case code == codes.Unavailable && unanswered:
		result = outcome.Broken(err)
	case code == codes.Canceled && unanswered:
		result.Outcome = outcome.Neutral // mostly, the program has closed its connection
	}
	// After headers, a lost connection looks like the server's own status with no trailers.
	if code == codes.Unavailable && len(end.trailers) == 0 && end.server.LocalAddr != nil {
		result.Connection = end.server.LocalAddr.String()
	}
	result.Unsent = unsent
	return result
}

func (*exchange) Replayable() bool                       { return true }
func (*exchange) Retrying(outcome.Result, time.Duration) {}

func first(fields metadata.MD) classify.Field {
	return func(name string) string {
		if values := fields.Get(name); len(values) > 0 {
			return values[0]
		}
		return ""
	}
}

// statusError gives an error of the executor's a gRPC status.
type statusError struct{ err *outcome.Error }

func (e statusError) Error() string { return e.GRPCStatus().Err().Error() }
func (e statusError) Unwrap() error { return e.err }

func (e statusError) GRPCStatus() *status.Status {
	code := codes.Code(classify.GRPCCode(e.err.Cause))
	if e.err.Cause == outcome.Cancelled {
		code = status.FromContextError(e.err.Err).Code()
	}
	return status.New(code, e.err.Error())
}
