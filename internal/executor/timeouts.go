package executor

import (
	"context"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Phase is what a call is waiting for.
type Phase uint8

const (
	// Connecting waits for a connection.
	Connecting Phase = iota
	// Awaiting waits for an answer, with the whole request sent.
	Awaiting
	// Transferring waits for more of a body, in either direction.
	Transferring
	// Querying waits for the dependency's turn on an established connection.
	Querying
	// Sending is Transferring while the request's body has not ended.
	Sending
)

// Deadline is when a wait must end, and by which rule. The zero value is never.
type Deadline struct {
	At    time.Time
	Limit outcome.Limit
	// Length is the rule's setting.
	Length time.Duration
}

func after(since time.Time, length time.Duration, limit outcome.Limit) Deadline {
	if length <= 0 {
		return Deadline{}
	}
	return Deadline{At: since.Add(length), Limit: limit, Length: length}
}

// Sooner returns the deadline that comes first, and d on a tie.
func (d Deadline) Sooner(other Deadline) Deadline {
	if d.At.IsZero() || !other.At.IsZero() && other.At.Before(d.At) {
		return other
	}
	return d
}

// Passed reports whether the deadline is at or before now.
func (d Deadline) Passed(now time.Time) bool { return !d.At.IsZero() && !now.Before(d.At) }

// Timer returns a channel that receives at the deadline.
func (d Deadline) Timer() <-chan time.Time {
	if d.At.IsZero() {
		return nil
	}
	return time.After(time.Until(d.At))
}

// Context returns a context that ends at the deadline. If the rules set none of
// their own, that is parent itself, and cancel does nothing.
func (d Deadline) Context(parent context.Context) (ctx context.Context, cancel func()) {
	if !d.ownRule() {
		return parent, func() {}
	}
	return context.WithDeadline(parent, d.At)
}

func (d Deadline) ownRule() bool { return !d.At.IsZero() && d.Limit != outcome.LimitCaller }

// Expired is the result of a wait for the dependency that reached the deadline.
func (d Deadline) Expired() outcome.Result {
	return outcome.Result{
		Outcome:   outcome.Failure,
		Err:       &outcome.Error{Cause: outcome.Timeout, Limit: d.Limit, Value: d.Length.String()},
		Retryable: d.Limit == outcome.LimitConnect || d.Limit == outcome.LimitResponse,
	}
}

// deadline returns when the wait of the given phase must end. since is when
// the phase began or, in a body, when the last bytes moved.
//
// Calls that are not enforced have no deadlines. An observed call notes, when
// it next asks or when it ends, that the one it would have had is past.
func (c *Call) deadline(phase Phase, since time.Time) Deadline {
	switch c.Mode {
	case Enforce:
		return c.RuleDeadline(phase, since)
	case Observe:
		c.checkWithheld(since)
		c.withheldDeadline = c.RuleDeadline(phase, since)
	case Bypass:
	}
	return Deadline{}
}

// RuleDeadline is the deadline of a wait as the rules have it, enforced or not.
func (c *Call) RuleDeadline(phase Phase, since time.Time) (d Deadline) {
	t := &c.Timeouts
	length, limit, withTotal := t.Idle, outcome.LimitIdle, t.TotalIncludesBodies
	switch {
	case phase == Querying:
		return after(since, t.Response, outcome.LimitResponse)
	case c.established:
		length, withTotal = t.StreamIdle, false
	case phase == Transferring && c.awaitsMessage:
		length, limit, withTotal = t.Response, outcome.LimitResponse, true
	case (phase == Transferring || phase == Sending) && c.unsized && (c.InheritedIdle || t.Idle == rule.DefaultIdleTimeout):
		length = t.StreamIdle // it may be a stream, which the built-in value must not cut
	case phase == Connecting:
		length, limit, withTotal = t.Connect, outcome.LimitConnect, true
	case phase == Awaiting:
		length, limit, withTotal = t.Response, outcome.LimitResponse, true
	}
	if length > 0 {
		d.At, d.Limit, d.Length = since.Add(length), limit, length
	}
	c.bound(&d, withTotal)
	return d
}

// bound brings d forward to the caller's deadline, and to the total timeout if
// that applies. It writes in place because a call asks for many deadlines.
func (c *Call) bound(d *Deadline, withTotal bool) {
	if at := c.CallerDeadline; !at.IsZero() && (d.At.IsZero() || !at.After(d.At)) {
		d.At, d.Limit, d.Length = at, outcome.LimitCaller, at.Sub(c.began).Round(time.Millisecond)
	}
	if total := c.Timeouts.Total; withTotal && total > 0 {
		if at := c.began.Add(total).Add(time.Duration(c.paused.Load())); d.At.IsZero() || !at.After(d.At) {
			d.At, d.Limit, d.Length = at, outcome.LimitTotal, total
		}
	}
}

// Overall returns the deadline that no queueing, attempt or backoff may pass.
func (c *Call) Overall() (d Deadline) {
	c.bound(&d, true)
	return d
}

// CallersDeadline returns CallerDeadline as a Deadline.
func (c *Call) CallersDeadline() (d Deadline) {
	c.bound(&d, false)
	return d
}

// GaveUp returns the error of the caller's context. It does so from the very moment
// of CallerDeadline, since another timer for that may fire before the context's.
func (c *Call) GaveUp(caller context.Context) error {
	if caller.Err() == nil && !c.CallerDeadline.IsZero() && !c.Now().Before(c.CallerDeadline) {
		return context.DeadlineExceeded
	}
	return caller.Err()
}

// NotAttempted is the result of an attempt that the caller ended before it began.
func NotAttempted(err error) outcome.Result {
	result := outcome.Abandoned(err)
	result.Unsent = true
	return result
}

// excuse records that a body took d to move. That is not the dependency's silence.
func (c *Call) excuse(d time.Duration) {
	c.waitingSince = c.waitingSince.Add(d)
	c.attemptSince = c.attemptSince.Add(d)
	if !c.Timeouts.TotalIncludesBodies {
		c.paused.Add(int64(d))
	}
}

func (c *Call) checkWithheld(now time.Time) {
	if c.withheld == nil && c.withheldDeadline.Passed(now) {
		c.withheld = c.withheldDeadline.Expired().Err
	}
}
