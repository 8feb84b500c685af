package dependency

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/observe"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// leg is a call's passage through one dependency's executor. A call has one,
// and a second if it fails over. It is the executor's executor.Work.
type leg struct {
	executor.Call
	call     *Call
	to       Destination
	route    *route
	shared   bool
	pods     placement
	recorded bool

	// first spares most calls an allocation. last is the attempt that ended last, a hedge
	// that lost aside. It and hedge may be nil.
	first       Attempt
	last, hedge *Attempt
}

func (l *leg) prepare(c *Call, to Destination, config *config) {
	r := config.match(&c.Request)
	l.call, l.to, l.route = c, to, r
	l.Mode, l.Retry = r.mode, &r.Rules.Retry.Retry
	l.Breakers, l.Subject = r.breakers, to.subject(r, &c.Request, to.address(to.Endpoint))
	switch {
	case c.Request.Kind == Connection:
		l.Timeouts = config.spec.ConnectionTimeouts
	case c.Request.Kind == GRPC && !l.unary():
		l.Timeouts = r.Rules.GRPCTimeouts
	default:
		l.Timeouts = r.Rules.Timeouts
	}
	l.InheritedIdle = l.Timeouts.StreamIdle == 0 // a policy that writes idle sets both
	l.Idempotent, l.Read = config.matcher.Idempotent(&r.Route, c.Request.matched()), c.Request.read()
	l.CallerDeadline, l.Hedge = c.Request.Deadline, r.hedge
	l.LongPoll = r.Streaming || c.Request.Kind == Connection // the time to connect says nothing of the load
	l.shared = config.shares() && l.Enforced() && !c.Request.Private
	l.pods.begin(config, &c.Request, to.Endpoint)
}

// unary reports whether the call is to a gRPC method that has proved to be unary.
func (l *leg) unary() bool {
	return l.Subject.Operation != nil && l.Subject.Operation.Unary() && !l.route.Streaming
}

// run returns what Executor.Run does.
func (l *leg) run() *outcome.Error {
	if l.call.Request.Kind == Connection {
		l.to.note(sawConnections)
	} else {
		l.to.note(sawRequests)
	}
	err := l.to.executor.Run(l.call.ctx, &l.Call, l)
	if l.Result().Err != nil {
		l.record()
	}
	return err
}

// Attempt implements executor.Work.
func (l *leg) Attempt(ctx context.Context, tracked *executor.Attempt) outcome.Result {
	a := &l.first
	switch {
	case tracked.Hedge():
		a = l.hedge
	case tracked.Number() > 1:
		a = new(Attempt)
	}
	a.Attempt, a.leg, a.To = tracked, l, l.to.Endpoint
	if !a.Hedge() {
		l.keepBody(a)
		defer l.adopt(a)
	}

	a.struck = l.strike()
	l.route.observer.AttemptBegan(l.call.ctx, observe.Attempt{Fault: string(a.struck)})
	result := a.inject(ctx)
	if result.Err == nil && a.injected == nil {
		result = a.send(ctx)
	}
	if result.Outcome == outcome.Success {
		a.visit.Answered() // it may yet fail in its body or its trailers, so it is judged at its end
	} else {
		a.judge(result)
		a.visit.Leave()
	}
	if result.Err != nil {
		a.close()
	}
	l.observeTimeout(result.Err)
	result.Retryable = result.Retryable && !l.call.informed.Load()
	return result
}

// adopt makes an attempt that has ended the last and, if it was answered, the call's answer.
func (l *leg) adopt(a *Attempt) {
	l.last = a
	if a.answered() {
		l.call.answer.close()
		l.call.answer = a
	}
}

// Retrying implements executor.Work.
func (l *leg) Retrying(failed outcome.Result, delay time.Duration) {
	l.call.answer.setAside()
	l.route.observer.Retrying(l.call.ctx, observe.Retry{Number: l.Attempts() + 1, Delay: delay, Cause: l.cause(failed)})
}

// cause describes a failed attempt with nothing of the request in it.
func (l *leg) cause(failed outcome.Result) string {
	if failed.Err != nil {
		return failed.Err.Error()
	}
	response := &l.last.Response
	if l.call.Request.Kind == GRPC && response.Status == http.StatusOK {
		return "grpc-status " + response.Trailers.Get("grpc-status")
	}
	return "status " + strconv.Itoa(response.Status)
}

// end ends the call, if it has not ended, with the body of its answer.
func (l *leg) end(problem outcome.Result) {
	if l.call.Request.Kind == GRPC && problem.Err == nil && l.Result().Outcome == outcome.Success {
		l.End(l.route.classify(GRPC, &l.last.Response)) // by its trailers
	}
	l.Finish(problem)
	l.record()
}

// record reports a call that has ended, once.
func (l *leg) record() {
	if l.recorded {
		return
	}
	l.recorded = true
	result := l.Result()
	ended := observe.Call{Outcome: result.Outcome, Duration: l.Duration(), Skipped: l.Skipped(), Hedged: l.Hedged()}
	if a := l.last; a != nil {
		a.judge(result)
		// A connection stays a part of its pod's load for as long as it lasts. An established
		// stream does not, as in the bulkhead.
		if l.call.Request.Kind != Connection {
			a.visit.Leave()
		}
	}
	if l.Attempts() == 0 {
		l.observeTimeout(result.Err) // in the queue
	}
	if result.Err != nil && result.Err.Cause.Rejection() {
		ended.Rejected = result.Err.Cause
	}
	if withheld := l.Withheld(); withheld != nil {
		ended.Withheld = withheld.Cause
	}
	l.route.observer.CallEnded(l.call.ctx, ended)
	if result.Unreachable {
		l.awaitRecovery()
	}
}

func (l *leg) observeTimeout(err *outcome.Error) {
	if err != nil && err.Cause == outcome.Timeout {
		l.route.observer.TimedOut(l.call.ctx, err.Limit, l.Enforced())
	}
}
