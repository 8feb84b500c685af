package executor

import (
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Call is one call on its way through an Executor. Set the exported fields and
// pass it to Run; assign a new Call to use the memory again. It is not safe for
// concurrent use.
type Call struct {
	Mode     Mode
	Timeouts rule.Timeouts
	// Breakers, unless nil, judge the call as a Subject. The subject's Operation, unless
	// nil, also says whether retries are of any use.
	Breakers *breaker.Set
	Subject  breaker.Subject
	// Retry is not changed by the call. Nil means one attempt.
	Retry *rule.Retry
	// Hedge, unless nil, applies if the call is Idempotent and its Work a Hedger.
	Hedge *Hedge
	// Idempotent lets a request be sent again. Without it, a retry is made only
	// if the request provably never reached the dependency.
	Idempotent bool
	// Read says that the call changes nothing, which matters to fallbacks.
	Read bool
	// LongPoll says that the answer may be slow by design, and not for the load.
	LongPoll bool
	// InheritedIdle says that Timeouts.Idle stands in for the built-in value, and so spares streams.
	InheritedIdle bool
	// CallerDeadline, unless zero, is when the caller will stop waiting.
	CallerDeadline time.Time

	executor  *Executor
	permit    breaker.Permit
	holdsSlot bool
	excess    bool // observed, and beyond the bulkhead

	began time.Time
	// paused is how many nanoseconds the total timeout has stood still. A hedge reads it.
	paused atomic.Int64
	// The dependency is judged on its wait from admission to answer.
	waitingSince time.Time
	waited       time.Duration
	// silence is the last attempt's part of that wait, which began at attemptSince.
	attemptSince time.Time
	silence      time.Duration
	// obliged is how long the call has waited because the dependency asked it to.
	obliged  time.Duration
	duration time.Duration

	attempts int
	result   outcome.Result // of the last attempt, then of the call
	sent     bool           // any attempt
	answered bool           // any attempt
	skipped  Skip
	hedged   Hedged

	// first spares most calls an allocation.
	first Attempt

	// unsized says that the answer's length is not known.
	unsized bool
	// awaitsMessage says that the head of a unary gRPC answer has come, and no more.
	awaitsMessage      bool
	established, ended bool

	withheld         *outcome.Error
	withheldDeadline Deadline
}

// End frees the call's bulkhead place and tells the breaker how it went: pass
// Result unless the answer's body went otherwise. Only the first End counts.
func (c *Call) End(result outcome.Result) {
	if c.ended {
		return
	}
	c.ended, c.result, c.duration = true, result, time.Since(c.began)
	if c.awaitsMessage {
		c.stopWaiting()
	}
	c.settle(c.began.Add(c.duration), result)
}

// settle tells the breakers how the call went, and frees its bulkhead place. Only
// the first time counts.
func (c *Call) settle(now time.Time, result outcome.Result) {
	// The breaker goes first, so that it stops whoever gets the place.
	c.report(now, result)
	if c.holdsSlot {
		c.executor.bulkhead.Release()
	} else if c.excess {
		c.executor.bulkhead.endExcess()
	}
	c.holdsSlot, c.excess = false, false
}

// report tells the breakers how the call went or, if it is observed, would have gone.
func (c *Call) report(now time.Time, result outcome.Result) {
	if c.Mode == Observe {
		c.checkWithheld(now)
		if c.withheld != nil && c.withheld.Cause == outcome.Timeout {
			result = outcome.Result{Outcome: outcome.Failure, Err: c.withheld, Unsent: result.Unsent}
		}
	}
	c.permit.Done(now, breaker.Report{Result: result, Waited: c.waited, Silence: c.silence})
}

// stopWaiting notes that the attempts are over.
func (c *Call) stopWaiting() {
	now := c.Now()
	c.waited = now.Sub(c.waitingSince)
	if !c.attemptSince.IsZero() {
		c.silence = now.Sub(c.attemptSince)
	}
}

// BeginBody says that the answer's body follows, and whether its length is known.
func (c *Call) BeginBody(sized bool) {
	c.unsized = !sized
	if c.result.Outcome == outcome.Success && c.permit.JudgedByHead(sized) {
		c.report(c.Now(), c.result)
	}
}

// BeginMessages says that a gRPC answer's messages follow. If the method is unary,
// the wait for its answer goes on until the first of them.
func (c *Call) BeginMessages(unary bool) {
	c.unsized, c.awaitsMessage = true, unary
}

// Finish is End for a call whose answer's body has arrived whole, if problem has
// no Err, or was cut short for that reason. An answer that began as a failure
// stays one.
func (c *Call) Finish(problem outcome.Result) {
	if problem.Err == nil || c.result.Outcome == outcome.Failure {
		problem = c.result
	}
	c.End(problem)
}

// Establish ends the call as the successful start of a stream, which from now
// on is bound only by StreamIdle.
func (c *Call) Establish() {
	c.End(outcome.Result{Outcome: outcome.Success})
	c.established, c.withheldDeadline = true, Deadline{}
}

// EstablishHoldingSlot is Establish for a connection that counts against the
// bulkhead for as long as it lasts. The function returned frees the place.
func (c *Call) EstablishHoldingSlot() (release func()) {
	release = func() {}
	if c.holdsSlot && !c.ended {
		c.holdsSlot, release = false, c.executor.bulkhead.Release
	}
	c.Establish()
	return release
}

// Result returns how the last attempt went or, once it has ended, the call.
func (c *Call) Result() outcome.Result { return c.result }

// Enforced reports whether the rules act on this call. If not, whoever carries
// it must change nothing.
func (c *Call) Enforced() bool { return c.Mode == Enforce }

// Attempts returns how many were made. A rejected call made none.
func (c *Call) Attempts() int { return c.attempts }

// Sent reports whether the dependency may have acted on any attempt.
func (c *Call) Sent() bool { return c.sent }

// Skipped returns why a retry was not made, or "".
func (c *Call) Skipped() Skip { return c.skipped }

// Began returns when Run was called.
func (c *Call) Began() time.Time { return c.began }

// Now is time.Now at half the cost, for a call that has begun.
func (c *Call) Now() time.Time { return c.began.Add(time.Since(c.began)) }

// Duration returns the time from Run to End.
func (c *Call) Duration() time.Duration { return c.duration }

// Withheld returns the error that an observed call would have ended with, or nil.
func (c *Call) Withheld() *outcome.Error { return c.withheld }
