package dependency

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// This file decides which connection an attempt goes on, and what becomes of it.

const (
	// maxFailures in a row end a caller's own connection, and the caller is asked to dial
	// again. Behind a ClusterIP only a new connection can reach another pod.
	maxFailures = 10
	// safelyIdle is shorter than any server's keep-alive timeout, so a request that is sent
	// within it does not cross the server's close.
	safelyIdle = 250 * time.Millisecond
	// AbandonedDial is how long a dial with no timeout may take though a caller has given up on it.
	AbandonedDial = rule.DefaultConnectTimeout
	// MinLifetime keeps a caller that is told to redial from doing so in a tight loop.
	MinLifetime = time.Second
)

// History is how the attempts on one upstream connection have gone.
type History struct {
	// Own says that the connection stands for the caller's. The server may have bound a
	// login or other state to it, so it is not given up lightly.
	Own bool

	served   atomic.Bool
	failures atomic.Int32 // in a row
}

// note reports whether the result counts as a failure. The history may be nil.
func (h *History) note(result outcome.Result) (failed bool) {
	switch {
	case h == nil:
	case result.Outcome == outcome.Success:
		h.served.Store(true)
		h.failures.Store(0)
	case result.Outcome == outcome.Failure && (result.Err == nil || result.Err.Limit != outcome.LimitCaller):
		h.failures.Add(1)
		return true
	}
	return false
}

func (c *config) shares() bool { return c.spec.SharedConnections || c.spec.Balanced }

// Shared reports whether the attempt takes its connection from a pool that all callers use.
func (a *Attempt) Shared() bool { return a.leg.shared }

// Failover reports whether the attempt goes elsewhere than the caller asked for.
func (a *Attempt) Failover() bool { return a.leg != &a.leg.call.primary }

// MayReuse reports whether the attempt may go on a connection that has been idle so long.
func (a *Attempt) MayReuse(h *History, idle time.Duration) bool {
	l := a.leg
	switch {
	case a.Hedge():
		return false
	case a.Number() > 1:
		// A retry dials, so that it may reach another pod. Only the first of several stays,
		// so that one failure does not cost a caller what the server knows of its connection.
		return h.Own && h.served.Load() && h.failures.Load() <= 1 && a.Number() == 2 && l.MayRetry()
	case a.Shared() || a.Failover():
		// The caller cannot know that this connection was idle, so it would not try again.
		return idle < safelyIdle || l.Read || l.Idempotent && l.MayRetry()
	}
	return true
}

// Uses says which connection the attempt goes on.
func (a *Attempt) Uses(h *History) { a.history = h }

// Retires reports whether the attempt's connection is to get no more calls, as far as its
// result is known. If the connection is the caller's own, the caller must be told.
func (a *Attempt) Retires() bool {
	return a.failed && a.leg.Enforced() && (!a.history.Own || a.history.failures.Load() >= maxFailures)
}

// LostOwnConnection says that the server closed the caller's connection as the request was
// on its way. If the call gets no answer, it ends with Abort in place of the agent's error:
// clients know that event, and many then resolve the name and send the request again.
func (a *Attempt) LostOwnConnection() { a.leg.call.lostConnection = true }

// Dial makes a connection for the attempt, or returns the failed result.
func (a *Attempt) Dial(ctx context.Context, protocol string) (*sock.Conn, outcome.Result) {
	to := a.To
	to.Otherwise = a.dialledName()
	conn, err := a.leg.to.env.Dialer.Dial(ctx, a.Deadline().At, to, protocol)
	if err != nil {
		return nil, a.Failed(ctx, err)
	}
	return conn, outcome.Result{}
}

// Connect is Dial for a protocol that gives each attempt a whole connection. The first dial
// goes on if the caller leaves. Its own connect has succeeded, so what it wrote before it
// closed would have arrived without the agent.
func (a *Attempt) Connect(ctx context.Context, protocol string) (*sock.Conn, outcome.Result) {
	if a.Number() == 1 && !a.Raced() {
		caller := ctx
		ctx = context.WithoutCancel(caller)
		if !a.leg.Enforced() { // so that no timeout would end it
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(caller, func() { time.AfterFunc(AbandonedDial, cancel) })()
		}
	}
	a.Connecting(time.Now())
	conn, result := a.Dial(ctx, protocol)
	if conn != nil {
		a.Connected(time.Now())
	}
	return conn, result
}

// dialledName returns the name that gave a captured caller its address, if the request shows
// that. Had the address refused the caller, it would have tried the name's others.
func (a *Attempt) dialledName() string {
	if !a.leg.movable() || a.onPod {
		return ""
	}
	asked, name := a.leg.call.Request.Host, a.leg.to.Spec().Target.Host
	if host, _, err := net.SplitHostPort(asked); err == nil {
		asked = host
	}
	// A pod's search domains complete "api" and "api.shop" to the Service's whole name.
	asked = strings.TrimSuffix(asked, ".") + "."
	if len(asked) <= len(name)+1 && header.Is(asked, (name + ".")[:len(asked)]) {
		return name
	}
	return ""
}

// movable reports whether the caller got the address from a name that may give others.
func (l *leg) movable() bool { return l.to.Captured && l.to.Spec().Target.Resolve != "" }

// shouldRedial reports whether the call has ended so that Call.Redial is to be set.
func (l *leg) shouldRedial() bool {
	result := l.Result()
	if !result.Unreachable && !result.Is(outcome.CircuitOpen) || !l.Enforced() || l.call.Request.Proxied || l.onPod() {
		return false
	}
	return l.movable() || l.to.NeedsServer()
}

// NeedsServer reports whether a caller's connection is of no use until it has one of its
// own to the server, since no pool or fallback could answer its calls.
func (to Destination) NeedsServer() bool {
	c := to.config.Load()
	return c.base.mode != executor.Enforce || !c.shares() && !c.fallsBack()
}

// Connector makes the connection of an attempt that sends no request.
type Connector func(context.Context, *Attempt) outcome.Result

// TryConnect connects once for an HTTP/2 caller that has made no call yet, and reports
// whether that worked. No rule applies but the connect timeout, and a failure is not counted.
func (to Destination) TryConnect(ctx context.Context, connect Connector) bool {
	work := newConnecting(ctx, to, connect)
	breakers := work.Breakers
	work.Breakers, work.Retry = nil, nil
	if executor.New(executor.DefaultLimits()).Run(ctx, &work.Call, work) != nil {
		return false
	}
	if breakers != nil {
		breakers.Reachable(to.address(to.Endpoint))
	}
	return true
}

// Connect is TryConnect under the dependency's rules. If it fails it counts as a failed call,
// since it keeps the caller from making any.
func (to Destination) Connect(ctx context.Context, connect Connector) bool {
	work := newConnecting(ctx, to, connect)
	if to.executor.Run(ctx, &work.Call, work) != nil {
		work.record()
		return false
	}
	work.End(work.Result())
	return true
}

// connecting is the executor.Work of a call that only connects.
type connecting struct {
	*leg
	connect Connector
}

func newConnecting(ctx context.Context, to Destination, connect Connector) connecting {
	c := &Call{ctx: ctx, Request: Request{Kind: Connection, HTTP2: true}}
	c.primary.prepare(c, to, to.config.Load())
	return connecting{&c.primary, connect}
}

func (w connecting) Attempt(ctx context.Context, tracked *executor.Attempt) outcome.Result {
	result := w.connect(ctx, &Attempt{Attempt: tracked, To: w.to.Endpoint, leg: w.leg})
	if result.Err == nil {
		result.Outcome = outcome.Success
	}
	return result
}
