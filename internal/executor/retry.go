package executor

import (
	"context"
	"time"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// longestObliged is how long a call waits in all because the dependency asks it to,
// unless somebody has said that it may take longer. Callers have timeouts of their
// own, and had better see the answer than run into those.
const longestObliged = 2 * time.Second

// Skip is why a retry that might have helped was not made.
type Skip string

// The reasons.
const (
	SkipNotIdempotent Skip = "not-idempotent"
	SkipBodyTooLarge  Skip = "body-too-large"
	SkipBudget        Skip = "budget"
	SkipDeadline      Skip = "deadline"
	// SkipFailing means that the operation's retries have been failing too.
	SkipFailing Skip = "failing"
)

// attempt repeats work until it succeeds or may not be repeated.
func (c *Call) attempt(ctx context.Context, work Work) {
	c.attemptSince = c.waitingSince
	c.attemptOnce(ctx, work)
	gate := c.retryGate()
	retried := c.result.Retryable && c.retry(ctx, work, gate)
	switch {
	case gate == nil:
	case c.result.Outcome == outcome.Success && !c.result.Retryable:
		gate.Succeeded(retried)
	case retried && !c.result.Unsent && !c.result.Is(outcome.Cancelled) && c.skipped != SkipBudget && c.skipped != SkipFailing:
		gate.Exhausted()
	}
}

// retryGate returns nil if the call has none.
func (c *Call) retryGate() *operation.RetryGate {
	if c.Subject.Operation == nil {
		return nil
	}
	return &c.Subject.Operation.Retries
}

func (c *Call) attemptOnce(ctx context.Context, work Work) {
	c.attempts++
	if c.attempts == 1 {
		c.result = c.firstAttempt(ctx, work)
	} else {
		c.result = c.begin(new(Attempt), c.attempts, c.attemptSince).run(ctx, work)
	}
	c.sent = c.sent || !c.result.Unsent
	c.answered = c.answered || c.result.Err == nil
}

// begin makes a the call's attempt of that number.
func (c *Call) begin(a *Attempt, number int, now time.Time) *Attempt {
	a.call, a.number = c, number
	a.enter(Awaiting, now)
	return a
}

func (a *Attempt) run(ctx context.Context, work Work) outcome.Result {
	result := work.Attempt(ctx, a)
	a.end()
	return result
}

// retry follows a first attempt that another might improve on. It reports whether it
// made any.
func (c *Call) retry(ctx context.Context, work Work, gate *operation.RetryGate) (retried bool) {
	admitted := gate == nil || gate.Enter()
	if gate != nil && admitted {
		defer gate.Leave()
	}
	// An attempt that was never sent has added no load.
	failing := func() bool { return !c.result.Unsent && (!admitted || gate != nil && gate.Stopped()) }
	for c.result.Retryable {
		delay, ok := c.nextDelay(work, failing())
		if !ok {
			break
		}
		pause := time.After(delay)
		work.Retrying(c.result, delay)
		select {
		case <-pause:
		case <-ctx.Done():
			c.result, c.attemptSince = outcome.Abandoned(ctx.Err()), time.Time{}
			c.result.Unsent = !c.sent
			return retried
		}
		if c.permit.Restricted() {
			break
		}
		if failing() {
			c.skipped = SkipFailing
			break
		}
		retried, c.attemptSince = true, time.Now()
		c.attemptOnce(ctx, work)
	}
	return retried
}

// firstAttempt is the one that may be hedged, and that stands for the
// dependency's latency, since later ones depend on what went before.
func (c *Call) firstAttempt(ctx context.Context, work Work) (result outcome.Result) {
	first, bulkhead := c.begin(&c.first, 1, c.attemptSince), &c.executor.bulkhead
	var measured *round
	adapts := bulkhead.adapts.Load() && !c.LongPoll && c.Mode != Bypass
	if adapts {
		measured = bulkhead.joinRound(c.waitingSince)
	}
	if c.Hedge != nil && c.Mode != Bypass {
		result = c.hedgedAttempt(ctx, work)
	} else {
		result = first.run(ctx, work)
	}
	if adapts {
		bulkhead.leaveRound(measured, result, time.Since(c.waitingSince))
	}
	return result
}

// nextDelay decides on a retry, and pays for it.
func (c *Call) nextDelay(work Work, failing bool) (time.Duration, bool) {
	if !c.MayRetry() {
		return 0, false
	}
	now := time.Now()
	if c.result.Is(outcome.Timeout) {
		c.permit.TimedOut(now, breaker.Report{Result: c.result, Waited: now.Sub(c.waitingSince), Silence: now.Sub(c.attemptSince)})
	}
	// Once a breaker holds calls back, the dependency is to get no retries.
	if c.permit.Restricted() {
		return 0, false
	}
	delay := c.result.RetryAfter
	if delay <= 0 {
		delay = c.Retry.Delay(c.attempts - 1)
	}
	switch {
	case !c.result.Unsent && !c.Idempotent:
		c.skipped = SkipNotIdempotent
	case !work.Replayable():
		c.skipped = SkipBodyTooLarge
	case c.Overall().Passed(now.Add(delay)), !c.mayOblige(c.result.RetryAfter):
		c.skipped = SkipDeadline
	case failing:
		c.skipped = SkipFailing
	case !c.executor.budget.withdraw(now):
		c.skipped = SkipBudget
	default:
		c.obliged += max(c.result.RetryAfter, 0)
		return delay, true
	}
	return 0, false
}

// mayOblige reports whether the call may wait as long as the dependency asks, given
// that its deadlines leave the time.
func (c *Call) mayOblige(retryAfter time.Duration) bool {
	written := c.Timeouts.TotalIncludesBodies && c.Timeouts.Total > 0
	return retryAfter <= c.Retry.MaxRetryAfter || c.obliged+retryAfter <= longestObliged || written || !c.CallerDeadline.IsZero()
}

// MayRetry reports whether another attempt could follow the present one.
func (c *Call) MayRetry() bool {
	return c.Mode == Enforce && c.Retry != nil && c.attempts < c.Retry.MaxAttempts && !c.permit.Probe()
}
