package dependency

import (
	"context"
	"net/http"
	"strconv"
	"time"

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
	recorded bool
	// caller is the context that stands for whoever waits for this leg.
	caller context.Context
	// struck is the kind of fault that the last attempt met, if any.
	struck faultKind
	pods   placement
}

func (l *leg) prepare(c *Call, to Destination, r *route) {
	l.call, l.to, l.route = c, to, r
	l.Mode, l.Retry = r.mode, &r.Rules.Retry.Retry
	l.Breakers, l.Subject = r.breakers, to.subject(r, &c.Request, to.Endpoint.Host)
	switch {
	case c.Request.Kind == Connection:
		l.Timeouts = to.Spec().ConnectionTimeouts
	case c.Request.Kind == GRPC && !l.unary():
		l.Timeouts = r.Rules.GRPCTimeouts
	default:
		l.Timeouts = r.Rules.Timeouts
	}
	l.Idempotent, l.Read = r.idempotent(&c.Request), c.Request.read()
	l.CallerDeadline, l.Hedge = c.Request.Deadline, r.hedge
	l.LongPoll = r.Streaming || c.Request.Kind == Connection // the time to connect says nothing of the load
}

// unary reports whether the call is to a gRPC method that has proved to be unary.
func (l *leg) unary() bool {
	return l.Subject.Operation != nil && l.Subject.Operation.Unary() && !l.route.Streaming
}

// run returns what Executor.Run does.
func (l *leg) run(ctx context.Context) *outcome.Error {
	if l.call.Request.Kind == Connection {
		l.to.note(sawConnections)
	} else {
		l.to.note(sawRequests)
	}
	l.caller = ctx
	err := l.to.executor.Run(ctx, &l.Call, l)
	if l.Result().Err != nil {
		l.record()
	}
	return err
}

// Attempt implements executor.Work.
func (l *leg) Attempt(call *executor.Call) outcome.Result {
	c := l.call
	var keep int64
	if call.MayRetry() || l.route.failover != nil {
		keep = l.route.Rules.Retry.MaxBodyBytes
	}
	if queue := l.route.Rules.Fallback.Queue; queue != nil && call.Enforced() && call.Idempotent {
		keep = max(keep, queue.MaxBodyBytes)
	}
	c.Replaceable = call.Enforced() && !l.route.Streaming &&
		(call.Idempotent && call.MayRetry() || call.Race() != nil || l.route.fallbacks.StaticForWrites)
	result, injected := l.inject(call)
	sent := result.Err == nil && injected == nil
	if sent {
		result = l.send(call, keep)
	}
	if result.Err == nil {
		c.injected = injected
		c.answeredBy = l
		result = l.route.classify(c.Request.Kind, &c.Response)
		result.Contested = call.Race() != nil && !call.Read && c.Response.isError(c.Request.Kind)
	}
	if sent {
		l.pods.attempted(result)
	}
	l.countTimeout(result.Err)
	result.Retryable = result.Retryable && !c.informed.Load()
	return result
}

// send has the protocol make an attempt.
func (l *leg) send(call *executor.Call, keep int64) outcome.Result {
	result := l.call.exchange.Attempt(call, l.pods.pick(call, l.to.Endpoint), keep)
	if result.Err != nil && call.Outrun() {
		result = outcome.Abandoned(nil) // it was cut off, and is not to blame
	}
	return result
}

// Replayable implements executor.Work.
func (l *leg) Replayable() bool { return l.call.exchange.Replayable() }

// Retrying implements executor.Work.
func (l *leg) Retrying(failed outcome.Result, delay time.Duration) {
	l.call.exchange.SetAside()
	l.route.counters.Retried()
	if l.to.logLimit.Allow() {
		l.to.log.Info("retrying", "route", l.route.Name, "attempt", l.Attempts()+1,
			"delay", delay.Round(time.Millisecond).String(), "cause", l.cause(failed))
	}
}

// cause describes a failed attempt with nothing of the request in it.
func (l *leg) cause(failed outcome.Result) string {
	response := &l.call.Response
	switch {
	case failed.Err != nil:
		return failed.Err.Error()
	case l.call.Request.Kind == GRPC && response.Status == http.StatusOK:
		return "grpc-status " + response.Trailers.Get("grpc-status")
	}
	return "status " + strconv.Itoa(response.Status)
}

// end ends the call, if it has not ended, with the body of its answer.
func (l *leg) end(problem outcome.Result) {
	if l.call.Request.Kind == GRPC && problem.Err == nil && l.Result().Outcome == outcome.Success {
		l.End(l.route.classify(GRPC, &l.call.Response)) // by its trailers
	}
	l.Finish(problem)
	l.record()
}

// record counts a call that has ended, once.
func (l *leg) record() {
	if l.recorded || !l.to.Named() {
		return
	}
	l.recorded = true
	result, counters := l.Result(), l.route.counters
	l.pods.ended(result, l.call.Request.Kind)
	if err := result.Err; err != nil && err.Cause.Rejection() {
		counters.Rejected(err.Cause)
		return
	}
	counters.Ended(result.Outcome, l.Duration())
	if l.Attempts() == 0 {
		l.countTimeout(result.Err) // in the queue
	}
	if skipped := l.Skipped(); skipped != "" {
		counters.Skipped(skipped)
	}
	if hedged := l.Hedged(); hedged != "" {
		counters.Hedged(hedged)
	}
	if withheld := l.Withheld(); withheld != nil {
		l.countWithheld(withheld.Cause)
	}
	if result.Unreachable {
		l.awaitRecovery()
	}
}

func (l *leg) countTimeout(err *outcome.Error) {
	switch {
	case err == nil || err.Cause != outcome.Timeout:
	case l.Enforced():
		l.route.counters.TimedOut(err.Limit)
	default:
		l.countWithheld(err.Cause)
	}
}

func (l *leg) countWithheld(cause outcome.Cause) {
	l.route.counters.Observed(cause)
	for _, withheld := range withheldSightings {
		if withheld.cause == cause {
			l.to.note(withheld.bit)
		}
	}
}
