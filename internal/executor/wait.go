package executor

import "time"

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
