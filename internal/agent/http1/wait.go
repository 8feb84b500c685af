package http1

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// An attempt waits by reading from the dependency. The caller's hang-up and the end of the
// upload interrupt that read, so the attempt's goroutine is the only one that acts.

// followUpload reports the upload's progress, and whether it is still running.
func (a *attempt) followUpload() (running bool) {
	u := a.upload
	if u == nil {
		return false
	}
	a.WaitingOn(u.turn())
	if u.running() {
		a.Moved(u.lastMoved(time.Time{}))
		return true
	}
	a.Sent(u.ended, u.body.Payload())
	return false
}

// firstLook is when a wait that begins with an upload looks up by itself. No
// deadline for the answer can be sooner, so until then it need not be interrupted.
func (a *attempt) firstLook() time.Time {
	return sooner(a.Call().RuleDeadline(executor.Awaiting, a.Since()).At, a.Since().Add(promptly))
}

// sooner takes a zero deadline for never.
func sooner(deadline, t time.Time) time.Time {
	if deadline.IsZero() || t.Before(deadline) {
		return t
	}
	return deadline
}

// ask sends a whole request, and waits for as long as a prompt answer takes. The
// rest of the wait is fill's.
func (a *attempt) ask(ctx context.Context, request []byte) outcome.Result {
	deadline := a.Deadline().At
	a.link.SetReadDeadline(sooner(deadline, time.Now().Add(promptly)))
	if err := a.link.Ask(request, deadline); err != nil && !sock.Timeout(err) {
		return a.readFailed(ctx, err)
	}
	return outcome.Result{}
}

// fill returns when the dependency has sent more, or with the result that ends the wait.
// Nobody needs to see the next unread bytes.
func (a *attempt) fill(ctx context.Context, unread int64) outcome.Result {
	for now := a.Since(); ; now = time.Now() {
		sending := a.followUpload()
		wake, expired := a.Check(now)
		if expired.Err != nil {
			return expired
		}
		if sending && now.Before(a.upload.quietUntil) {
			wake = sooner(wake, a.upload.quietUntil)
		}
		// News that comes after this interrupts the read; earlier news is seen here.
		a.link.SetReadDeadline(wake)
		if sending && !a.upload.running() {
			continue
		}
		if err := a.attendCaller(ctx, sending); err != nil {
			return a.Abandoned(err)
		}
		err := a.link.FillFor(a.x.session.conn, unread)
		if err == nil {
			return outcome.Result{}
		}
		if !sock.Timeout(err) {
			return a.readFailed(ctx, err)
		}
	}
}

// attendCaller passes on what the caller has done, and returns an error if that ends the attempt.
func (a *attempt) attendCaller(ctx context.Context, sending bool) error {
	c := a.x.session
	finished := !a.Hedge() && c.finished.Load()
	switch {
	case a.upload != nil && a.upload.state.Load() == callerFailed:
		return a.upload.err
	case sending && finished && !a.Raced(): // what it wrote before it closed is still to be sent
	case ctx.Err() != nil:
		return errCallerGone
	case finished && !sending && !a.finishPassed:
		a.finishPassed = true
		a.link.CloseWrite()
		if c.hasLeft() {
			// Free its place, but pass on whatever still comes, in case it does listen.
			a.x.call.End(a.Abandoned(errCallerGone))
		}
	}
	return nil
}

func (a *attempt) readFailed(ctx context.Context, err error) outcome.Result {
	if a.finishPassed {
		return a.Abandoned(err) // the dependency may have taken the caller's half-close for that
	}
	if errors.Is(err, io.EOF) && a.Response.Status == 0 {
		err = errNoAnswer
	}
	return a.Failed(ctx, err)
}
