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

// ExpiredByCaller is Expired for a wait in which the caller was the silent one: it
// sent no more of its body, or did not read the answer.
func (d Deadline) ExpiredByCaller() outcome.Result {
	result := d.Expired()
	result.Outcome = outcome.Neutral
	return result
}

// Deadline returns when the wait of the given phase must end. since is when
// the phase began or, in a body, when the last bytes moved.
//
// Calls that are not enforced have no deadlines. An observed call notes, when
// it next asks or when it ends, that the one it would have had is past.
func (c *Call) Deadline(phase Phase, since time.Time) Deadline {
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

// RuleDeadline is Deadline as the rules have it, enforced or not.
func (c *Call) RuleDeadline(phase Phase, since time.Time) (d Deadline) {
	t := &c.Timeouts
	if c.heldBack > 0 && phase == c.heldIn {
		since = since.Add(-c.heldBack)
	}
	length, limit, withTotal := t.Idle, outcome.LimitIdle, t.TotalIncludesBodies
	switch {
	case phase == Querying:
		return after(since, t.Response, outcome.LimitResponse)
	case c.established:
		length, withTotal = t.StreamIdle, false
	case phase == Transferring && c.awaitsMessage:
		length, limit, withTotal = t.Response, outcome.LimitResponse, true
	case (phase == Transferring || phase == Sending) && c.unsized && t.Idle == rule.DefaultIdleTimeout:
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
		if at := c.began.Add(total).Add(c.paused); d.At.IsZero() || !at.After(d.At) {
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

// Uploaded records that the request's body took d to send. That is the
// caller's time and not the dependency's.
func (c *Call) Uploaded(d time.Duration) {
	c.waitingSince = c.waitingSince.Add(d)
	c.attemptSince = c.attemptSince.Add(d)
	if !c.Timeouts.TotalIncludesBodies {
		c.paused += d
	}
}

func (c *Call) checkWithheld(now time.Time) {
	if c.withheld == nil && c.withheldDeadline.Passed(now) {
		c.withheld = c.withheldDeadline.Expired().Err
	}
}

const (
	// minProgress is how much of a body the dependency must take for that to show.
	// Less may be a late acknowledgement, or another stream's traffic.
	minProgress = 16 << 10
	// An Upload is first polled after firstPoll of silence, and then whenever the silence
	// has doubled, but at least pollsPerTimeout times before the deadline.
	firstPoll       = 250 * time.Millisecond
	pollsPerTimeout = 8
)

// Upload is a request's body in the buffers between the caller and the dependency.
type Upload interface {
	// Backlog returns a count of bytes that falls as the dependency reads. Only its
	// changes matter. A call that is answered promptly never asks.
	Backlog() int64
}

// Wait measures the dependency's silence in one attempt, or in its answer's body. The
// protocol reports what moves, and asks Check for the deadline.
//
// While the request's body is being sent, only the idle timeout runs, so a caller may
// pause, as it does after "Expect: 100-continue". Then the response and total timeouts
// run, from when the dependency was last seen to read that body.
type Wait struct {
	call *Call
	// phase is the one that applies once the request is sent.
	phase   Phase
	sending bool
	// since is when the silence began, and moved when a body last made progress.
	since, moved time.Time

	// upload is nil if there is nothing to poll. polled is zero until it has been polled
	// since moved, and backlog is then its count at the first poll or the last progress.
	upload  Upload
	polled  time.Time
	backlog int64
}

// Wait begins a wait at now, which is Awaiting an answer or Transferring its body.
func (c *Call) Wait(phase Phase, now time.Time) Wait {
	return Wait{call: c, phase: phase, since: now, moved: now}
}

// Sending says that the request has a body, which goes to upload until Sent. A nil
// upload is one whose buffers cannot be seen.
func (w *Wait) Sending(upload Upload) { w.sending, w.upload = true, upload }

// Sent says that the last of the body's size bytes was written at that time. Only the
// first time counts.
func (w *Wait) Sent(at time.Time, size int64) {
	if !w.sending {
		return
	}
	w.Moved(at)
	w.sending = false
	if size <= minProgress {
		w.upload = nil
	}
}

// Moved says that a body made progress at that time, in either direction. The time up
// to then is not held against the dependency.
func (w *Wait) Moved(at time.Time) {
	if at.After(w.moved) {
		w.call.Uploaded(at.Sub(w.moved))
		w.moved, w.polled = at, time.Time{}
		w.Heard(at)
	}
}

// Heard says that a part of a head, or an interim response, came at that time. That
// ends the silence, but the total timeout runs on.
func (w *Wait) Heard(at time.Time) {
	if at.After(w.since) {
		w.since = at
	}
}

// Since returns when the silence began.
func (w *Wait) Since() time.Time { return w.since }

// Deadline returns when the wait must end, as far as is known.
func (w *Wait) Deadline() Deadline { return w.call.Deadline(w.currentPhase(), w.since) }

func (w *Wait) currentPhase() Phase {
	if w.sending {
		return Sending
	}
	return w.phase
}

// Check is Deadline after polling the upload, if that is due. wake is when to check
// again at the latest.
func (w *Wait) Check(now time.Time) (deadline, wake Deadline) {
	poll := w.nextPoll()
	if poll.Passed(now) {
		w.poll(now)
		poll = w.nextPoll()
	}
	deadline = w.Deadline()
	return deadline, deadline.Sooner(poll)
}

// nextPoll goes by the rules also for an observed call, which must note the same timeouts.
func (w *Wait) nextPoll() Deadline {
	if w.upload == nil || w.call.Mode == Bypass {
		return Deadline{}
	}
	deadline := w.call.RuleDeadline(w.currentPhase(), w.since)
	if deadline.At.IsZero() || deadline.Passed(w.polled) {
		return Deadline{}
	}
	last := w.polled
	if last.IsZero() {
		last = w.moved
	}
	interval := min(max(firstPoll, last.Sub(w.moved)), deadline.Length/pollsPerTimeout)
	return Deadline{At: last.Add(interval)}.Sooner(deadline)
}

func (w *Wait) poll(now time.Time) {
	backlog := w.upload.Backlog()
	switch {
	case w.polled.IsZero():
		w.backlog = backlog
	case backlog <= w.backlog-minProgress:
		w.backlog = backlog
		w.Moved(now)
	}
	w.polled = now
}

// End settles whose time the last of an attempt's wait was, for the breakers. Pass
// callersTurn if the rest of the body had yet to come from the caller.
func (w *Wait) End(callersTurn bool) {
	switch {
	case w.sending && callersTurn:
		w.Moved(w.call.Now())
	case w.upload != nil && !w.polled.IsZero():
		w.poll(w.call.Now())
	}
}
