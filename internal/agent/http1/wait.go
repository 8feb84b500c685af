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
	executor.Wait
	on     *link
	inBody bool
	// unread is how many of the next bytes nobody needs to see.
	unread int64
	// finishPassed says that the caller's half-close has reached the dependency.
	finishPassed bool
}

// followUpload reports the upload's progress, and whether it is still running.
func (w *wait) followUpload() bool {
	u := &w.upload
	switch {
	case u.running():
		w.Moved(u.lastMoved(time.Time{}))
		return true
	case u.streamed:
		w.Sent(u.ended, u.body.Payload())
	}
	return false
}

// firstLook is when a wait that begins with an upload looks up by itself. No
// deadline for the answer can be sooner, so until then it need not be interrupted.
func firstLook(call *executor.Call, began time.Time) time.Time {
	return call.RuleDeadline(executor.Awaiting, began).Sooner(executor.Deadline{At: began.Add(patience)}).At
}

// ask sends a whole request, and waits for as long as a prompt answer takes. The
// rest of the wait is fill's.
func (w *wait) ask(request []byte) outcome.Result {
	deadline := w.Deadline()
	w.on.SetReadDeadline(deadline.Sooner(executor.Deadline{At: w.Since().Add(patience)}).At)
	if err := w.on.Ask(request, deadline.At); err != nil && !sock.Timeout(err) {
		return w.readFailure(err)
	}
	return outcome.Result{}
}

// fill returns when the dependency has sent more, or with the result that ends the wait.
func (w *wait) fill() outcome.Result {
	for now := w.Since(); ; now = time.Now() {
		sending := w.followUpload()
		deadline, wake := w.Check(now)
		if deadline.Passed(now) {
			return w.expired(deadline)
		}
		unwatched := !w.caller.Running() && w.caller.Conn != nil // a hedge has no caller to watch
		if unwatched && !sending {
			wake = wake.Sooner(executor.Deadline{At: now.Add(patience)})
		}
		if sending && now.Before(w.upload.quietUntil) {
			wake = wake.Sooner(executor.Deadline{At: w.upload.quietUntil})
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
			w.call.End(outcome.Abandoned(errCallerGone))
		}
	}
	return outcome.Result{}
}

func (w *wait) expired(deadline executor.Deadline) outcome.Result {
	if w.upload.callersTurn() {
		return deadline.ExpiredByCaller()
	}
	return deadline.Expired()
}
