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
	x.send = func(ctx context.Context, extra ...grpc.CallOption) error {
		return invoke(ctx, method, request, reply, conn, slices.Concat(options, extra)...)
	}
	if err := i.Guard.Executor().Run(ctx, &x.call, x); err != nil {
		return statusError{err}
	}
	x.call.End(x.call.Result())
	return x.answer
}

// exchange is the executor.Work of one call.
type exchange struct {
	call   executor.Call
	ctx    context.Context
	rules  *classify.Rules
	send   func(context.Context, ...grpc.CallOption) error
	answer error // the dependency's latest status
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

func (x *exchange) Attempt(call *executor.Call) outcome.Result {
	deadline := call.Deadline(executor.Awaiting, time.Now())
	ctx, cancel := deadline.Context(x.ctx) // a stream's is x.ctx itself
	defer cancel()
	var (
		server   peer.Peer
		trailers metadata.MD
	)
	err := x.send(ctx, grpc.Peer(&server), grpc.Trailer(&trailers))

	// Without a peer, no connection was ever given the call.
	unsent := err != nil && server.Addr == nil
	result := x.judge(err, &server, trailers)
	switch code := status.Code(err); {
	case result.Err != nil:
	// The server has the deadline too, and may be the first to notice it.
	case code == codes.DeadlineExceeded && deadline.Passed(time.Now().Add(deadline.Length/100)):
		result = deadline.Expired()
	case code == codes.Unavailable && unsent:
		result = outcome.DialFailed(err)
	default:
		x.answer = err
	}
	result.Unsent = unsent
	return result
}

// judge says what a status means. server may be nil.
func (x *exchange) judge(err error, server *peer.Peer, trailers metadata.MD) outcome.Result {
	code := status.Code(err)
	if code == codes.Canceled && x.ctx.Err() != nil {
		return outcome.Abandoned(x.ctx.Err())
	}
	result := x.rules.GRPC(int(code), first(trailers))
	// A status that the server sent before any message comes with a content type.
	if code == codes.Unavailable && len(trailers) == 0 && server != nil && server.LocalAddr != nil {
		result.Connection = server.LocalAddr.String()
	}
	if deadline := x.call.CallersDeadline(); code == codes.DeadlineExceeded && x.call.Subject.Lasting && deadline.Passed(time.Now()) {
		return deadline.Expired()
	}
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
