package dependency

import (
	"context"
	"net/http"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/balance"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Attempt is one try of a call, as its protocol sees it. The protocol reports events to it,
// and asks it whatever has to be decided.
type Attempt struct {
	*executor.Attempt
	To upstream.Endpoint
	// Copy is the whole of the request's body if the attempt is a hedge. A hedge runs on
	// another goroutine than the call, so it must leave the caller and the Call alone.
	Copy []byte
	// Response is set by the protocol when the answer begins.
	Response Response

	leg *leg
	// An attempt that was answered has a reply, or else the answer that a fault made up.
	reply    Reply
	injected *Answer
	struck   faultKind
	// history is that of the connection which the attempt went on, or nil.
	history *History
	// onPod says that a balancer chose To, and that visit is the use of that pod.
	onPod bool
	visit balance.Visit

	failed, aside bool
}

// Interim takes an interim response, and reports whether it is to be passed on.
func (a *Attempt) Interim(now time.Time, status int) bool {
	a.Heard(now)
	return !a.Hedge() && a.leg.call.interim(status)
}

// interim passes a 100 Continue on once; it promises nothing about the answer. Any
// other is a part of the answer, and rules out a retry.
func (c *Call) interim(status int) bool {
	if status != http.StatusContinue {
		c.informed.Store(true)
		return true
	}
	first := !c.continued
	c.continued = true
	return first
}

// Replaceable reports whether the answer would not be delivered if it turned out a
// failure, so that it pays to wait for a gRPC status.
func (a *Attempt) Replaceable() bool {
	l := a.leg
	return l.Enforced() && !l.route.Streaming && (l.Idempotent && l.MayRetry() || a.Raced() || l.route.fallbacks.StaticForWrites)
}

// Edits appends all that the agent changes in the request's fields, if it is sent at now.
func (a *Attempt) Edits(edits header.Edits, now time.Time) header.Edits {
	l := a.leg
	request := &l.call.Request
	if request.Proxied {
		edits = edits.Remove("Proxy-Connection").Remove("Proxy-Authorization")
	}
	switch {
	case a.To.Authority != "":
		edits = edits.Set("Host", a.To.Authority)
	case request.Proxied && !request.HTTP2 && request.Fields.Get("host") == "":
		edits = edits.Set("Host", request.Host) // or it would be lost along with the absolute URL
	}
	if request.HTTP2 && a.To.TLS != nil {
		edits = edits.Set(":scheme", "https")
	}
	if l.Enforced() && !l.CallerDeadline.IsZero() {
		edits = edits.Set("grpc-timeout", header.FormatGRPCTimeout(l.CallerDeadline.Sub(now)))
	}
	return edits
}

// OrCallersDeadline turns a call that was cut off at its gRPC deadline into a timeout. The
// caller, the agent and the dependency all run timers for that, and any may be first.
func (a *Attempt) OrCallersDeadline(result outcome.Result) outcome.Result {
	const slack = 20 * time.Millisecond
	if !result.Is(outcome.Cancelled) && !result.Is(outcome.UpstreamReset) || result.Unsent || !a.leg.Enforced() {
		return result
	}
	deadline := a.leg.CallersDeadline()
	if deadline.Passed(time.Now().Add(min(slack, deadline.Length/4))) {
		return deadline.Expired()
	}
	return result
}

// send has the protocol make the attempt.
func (a *Attempt) send(ctx context.Context) (result outcome.Result) {
	a.leg.pods.pick(a)
	a.reply, result = a.leg.call.exchange.Send(ctx, a)
	if result.Err == nil {
		return a.classify()
	}
	if a.Raced() && ctx.Err() != nil {
		result = outcome.Abandoned(nil) // it was cut off, and is not to blame
	}
	return a.OrCallersDeadline(result)
}

func (a *Attempt) classify() outcome.Result {
	kind := a.leg.call.Request.Kind
	result := a.leg.route.classify(kind, &a.Response)
	result.Contested = a.Raced() && !a.leg.Read && a.Response.isError(kind)
	return result
}

func (a *Attempt) answered() bool { return a.reply != nil || a.injected != nil }

// judge holds a result against the attempt's pod and connection. Only the first failure counts.
func (a *Attempt) judge(result outcome.Result) {
	a.visit.Judge(result)
	if !a.failed {
		a.failed = a.history.note(result)
	}
}

// setAside stops an attempt that was answered, since something else is tried next.
func (a *Attempt) setAside() {
	if a == nil || a.aside {
		return
	}
	a.aside = true
	a.visit.Leave()
	if a.reply != nil {
		a.reply.SetAside()
	}
}

// close frees all that the attempt holds. The attempt may be nil.
func (a *Attempt) close() {
	if a == nil {
		return
	}
	a.visit.Leave()
	if a.reply != nil {
		a.reply.Close()
		a.reply = nil
	}
}
