package http1

import (
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// wait reads from the dependency, and meanwhile keeps the call's deadlines and
// attends to its caller and its upload. They interrupt the read when they have
// news, so the call's goroutine is the only one that acts.
type wait struct {
	*exchange
	call *executor.Call
	on   *link
	// since is when the request was sent or, in a body, when bytes last came.
	since  time.Time
	inBody bool
	// unread is how many of the next bytes nobody needs to see.
	unread int64

	began     time.Time
	uploading bool // as far as the deadlines know
	// finishPassed says that the caller's half-close has reached the dependency.
	finishPassed bool
}

func (w *wait) deadline() executor.Deadline {
	if w.inBody || w.uploading && !w.expecting() {
		return w.call.Deadline(executor.Transferring, w.upload.lastMoved(w.since))
	}
	return w.call.Deadline(executor.Awaiting, w.since)
}

// expecting reports whether the caller holds its body back for a 100 Continue,
// which makes the wait the dependency's.
func (w *wait) expecting() bool {
	return w.request.Expect && !w.exchange.call.Continued() && w.upload.moved.Load() == 0
}

// uploadEnded moves the time that the upload took out of the dependency's account.
func (w *wait) uploadEnded() {
	if w.uploading && !w.expecting() {
		if w.upload.running() {
			w.since = time.Now()
		} else {
			w.since = w.upload.ended
		}
		w.call.Uploaded(w.since.Sub(w.began))
	}
	w.uploading = false
}

// firstLook is when a wait that begins with an upload looks up by itself. No
// deadline for the answer can be sooner, so until then it need not be interrupted.
func (w *wait) firstLook() time.Time {
	return w.call.RuleDeadline(executor.Awaiting, w.began).Sooner(executor.Deadline{At: w.began.Add(patience)}).At
}

// ask sends a whole request, and waits for as long as a prompt answer takes. The
// rest of the wait is fill's.
func (w *wait) ask(request []byte) outcome.Result {
	deadline := w.deadline()
	w.on.SetReadDeadline(deadline.Sooner(executor.Deadline{At: w.began.Add(patience)}).At)
	if err := w.on.Ask(request, deadline.At); err != nil && !sock.Timeout(err) {
		return w.readFailure(err)
	}
	return outcome.Result{}
}

// fill returns when the dependency has sent more, or with the result that ends the wait.
func (w *wait) fill() outcome.Result {
	for now := w.since; ; now = time.Now() {
		sending := w.upload.running()
		if !sending {
			w.uploadEnded()
		}
		deadline := w.deadline()
		if deadline.Passed(now) {
			return w.expired(deadline)
		}
		wake := deadline
		unwatched := !w.caller.Running() && w.caller.Conn != nil // a hedge has no caller to watch
		if unwatched && !sending {
			wake = wake.Sooner(executor.Deadline{At: now.Add(patience)})
		}
		if sending && now.Before(w.upload.quietUntil) {
			wake = wake.Sooner(executor.Deadline{At: w.upload.quietUntil})
		}
		if w.uploading && w.expecting() { // the caller may stop holding back
			wake = wake.Sooner(executor.Deadline{At: now.Add(10 * patience)})
		}
		// News that comes after this interrupts the read; earlier news is seen here.
		w.on.SetReadDeadline(wake.At)
		if sending && !w.upload.running() {
			continue
		}
		if result := w.attendCaller(); result.Err != nil {
			return result
		}

		err := w.on.FillFor(w.session.conn, w.unread)
		if err == nil {
			return outcome.Result{}
		}
		if !sock.Timeout(err) {
			return w.readFailure(err)
		}
		if unwatched && !w.upload.running() && !time.Now().Before(now.Add(patience)) {
			w.caller.Start()
		}
	}
}

func (w *wait) attendCaller() outcome.Result {
	switch {
	case w.upload.state.Load() == callerFailed:
		return outcome.Abandoned(w.upload.err)
	case w.caller.Gone():
		return outcome.Abandoned(errCallerGone)
	case w.caller.finished.Load() && !w.finishPassed && !w.upload.running():
		w.finishPassed = true
		w.on.CloseWrite()
		if w.inBody && w.caller.hasLeft() {
			// Free its place, but pass on whatever still comes, in case it does listen.
			w.exchange.call.End(outcome.Abandoned(errCallerGone))
		}
	}
	return outcome.Result{}
}

func (w *wait) expired(deadline executor.Deadline) outcome.Result {
	result := deadline.Expired()
	if w.upload.state.Load() == awaitingCaller && !w.expecting() {
		result.Outcome = outcome.Neutral // the silence is the caller's
	}
	return result
}
