package executor

import (
	"context"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Turn says whom an attempt is waiting for.
type Turn uint8

const (
	// Peer is the dependency.
	Peer Turn = iota
	// CallerToSend means that the rest of the request's body has yet to come from the caller.
	CallerToSend
	// CallerToRead means that the caller has yet to take a part of the answer.
	CallerToRead
)

// Attempt tracks one try of a call, from its dial to the end of its answer. It knows no
// protocol: the code that speaks one reports events, and the Attempt turns them into
// deadlines and blame. It is not safe for concurrent use.
//
// It measures silence. While the request's body is being sent, only the idle timeout
// runs, so a caller may pause, as it does after "Expect: 100-continue". Then the response
// and total timeouts run, from when the dependency was last seen to read that body.
type Attempt struct {
	call   *Call
	number int
	// raced says that another attempt may be under way, and hedge that this is the later one.
	raced, hedge bool

	// phase is the one that applies once the request is sent.
	phase   Phase
	sending bool
	turn    Turn
	// since is when the silence began, and moved when a body last made progress.
	since, moved time.Time
	upload       uploadPoll
	// heldBack is how much of the phase heldIn an injected delay has used up.
	heldBack time.Duration
	heldIn   Phase
	// expired has an Err once Check has found the deadline passed.
	expired outcome.Result
}

// Number counts a call's attempts from one.
func (a *Attempt) Number() int { return a.number }

// Raced reports whether the attempt's context also ends when another attempt wins.
func (a *Attempt) Raced() bool { return a.raced }

// Hedge reports whether the attempt was started beside one that is still under way.
func (a *Attempt) Hedge() bool { return a.hedge }

// Call returns the call that the attempt belongs to.
func (a *Attempt) Call() *Call { return a.call }

// Connecting says that the attempt waits for a connection. Until then it is taken to have one.
func (a *Attempt) Connecting(now time.Time) {
	a.enter(Connecting, now)
	a.sending, a.turn, a.upload = false, Peer, uploadPoll{}
}

// Connected says that the request can now be sent.
func (a *Attempt) Connected(now time.Time) { a.enter(Awaiting, now) }

// Head says that the answer is being passed on, and that its body follows.
func (a *Attempt) Head(now time.Time) { a.enter(Transferring, now) }

func (a *Attempt) enter(phase Phase, now time.Time) {
	a.phase, a.since, a.moved, a.expired = phase, now, now, outcome.Result{}
	a.upload.polled = time.Time{}
}

// Sending says that the request has a body, which goes to upload until Sent. A nil
// upload is one whose buffers cannot be seen.
func (a *Attempt) Sending(upload Upload) { a.sending, a.upload = true, uploadPoll{upload: upload} }

// Sent says that the last of the body's size bytes was written at that time. Only the
// first time counts.
func (a *Attempt) Sent(at time.Time, size int64) {
	if !a.sending {
		return
	}
	a.Moved(at)
	a.sending = false
	if size <= minProgress {
		a.upload = uploadPoll{}
	}
}

// WaitingOn says whose turn it is. A timeout in the caller's turn is not held against
// the dependency.
func (a *Attempt) WaitingOn(turn Turn) { a.turn = turn }

// Moved says that a body made progress at that time, in either direction. The time up
// to then is not held against the dependency.
func (a *Attempt) Moved(at time.Time) {
	if !at.After(a.moved) {
		return
	}
	if !a.hedge { // the call's clock belongs to the attempt that began first
		a.call.excuse(at.Sub(a.moved))
	}
	a.moved, a.upload.polled = at, time.Time{}
	a.Heard(at)
}

// Heard says that a part of a head, or an interim response, came at that time. That
// ends the silence, but the total timeout runs on.
func (a *Attempt) Heard(at time.Time) {
	if at.After(a.since) {
		a.since = at
	}
}

// FirstMessage says that a stream has delivered a message and goes on. That is its
// success for the breakers, and frees its bulkhead place. Its timeouts still apply.
func (a *Attempt) FirstMessage() {
	c := a.call
	c.awaitsMessage = false
	if c.result.Outcome == outcome.Success && !c.ended {
		c.settle(c.Now(), c.result)
	}
}

// Since returns when the silence began.
func (a *Attempt) Since() time.Time { return a.since }

// Deadline returns when the present wait must end, as far as is known.
func (a *Attempt) Deadline() Deadline { return a.call.deadline(a.wait()) }

// wait returns the phase that is running, and since when.
func (a *Attempt) wait() (Phase, time.Time) {
	switch {
	case a.sending:
		return Sending, a.since
	case a.heldBack > 0 && a.phase == a.heldIn:
		return a.phase, a.since.Add(-a.heldBack)
	}
	return a.phase, a.since
}

// Check returns when to check again at the latest, which is never if it is zero. If the
// wait has reached its deadline, the result has an Err and the attempt is over.
func (a *Attempt) Check(now time.Time) (wake time.Time, expired outcome.Result) {
	poll := a.nextPoll()
	if poll.Passed(now) {
		a.poll(now)
		poll = a.nextPoll()
	}
	deadline := a.Deadline()
	if deadline.Passed(now) {
		a.expired = a.blame(deadline)
		return time.Time{}, a.expired
	}
	return deadline.Sooner(poll).At, outcome.Result{}
}

// blame is the result of a wait that reached the deadline.
func (a *Attempt) blame(deadline Deadline) outcome.Result {
	result := deadline.Expired()
	// A gRPC stream may rightly stay open until its own deadline, and wait for an answer.
	if a.turn == CallerToRead || a.turn == CallerToSend && deadline.Limit != outcome.LimitCaller {
		result.Outcome = outcome.Neutral
	}
	result.Unsent, result.Unreachable = a.phase == Connecting, a.phase == Connecting
	return result
}

// Failed is the result when the present wait has ended with err. ctx is the attempt's.
func (a *Attempt) Failed(ctx context.Context, err error) outcome.Result {
	switch deadline := a.Deadline(); {
	case ctx.Err() != nil:
		return a.Abandoned(ctx.Err())
	case a.expired.Err != nil:
		return a.expired
	case deadline.Passed(time.Now()):
		return a.blame(deadline)
	case a.phase == Connecting:
		return outcome.DialFailed(err)
	}
	return outcome.Broken(err)
}

// Abandoned is the result when the caller has gone, or was at fault.
func (a *Attempt) Abandoned(err error) outcome.Result {
	result := outcome.Abandoned(err)
	result.Unsent = a.phase == Connecting
	return result
}

// end settles whose time the last of the wait for an answer was, for the breakers.
func (a *Attempt) end() {
	switch {
	case a.sending && a.turn == CallerToSend:
		a.Moved(a.call.Now())
	case !a.upload.polled.IsZero():
		a.poll(a.call.Now())
	}
}
