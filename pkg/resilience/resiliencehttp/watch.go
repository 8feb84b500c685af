package resiliencehttp

import (
	"context"
	"errors"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

var errExpired = errors.New("a timeout of the resilience policy expired")

// watch follows one attempt through its phases, and cancels it at their deadlines.
type watch struct {
	caller context.Context
	ctx    context.Context
	cancel context.CancelCauseFunc

	// mu guards the rest, and the call while the transport's goroutines may report.
	mu       sync.Mutex
	call     *executor.Call
	deadline executor.Deadline
	timer    *time.Timer
	// A transport that reports neither may have sent the request.
	dialling, connected bool
	uploadBegan         time.Time
	// over says that the transport has returned, so its reports are late.
	over bool
}

func newWatch(caller context.Context, call *executor.Call) *watch {
	w := &watch{caller: caller, call: call}
	w.ctx, w.cancel = context.WithCancelCause(caller)
	return w
}

func (w *watch) traced() context.Context {
	return httptrace.WithClientTrace(w.ctx, &httptrace.ClientTrace{
		GetConn:      func(string) { w.report(executor.Connecting, func() { w.dialling = true }) },
		GotConn:      func(httptrace.GotConnInfo) { w.report(executor.Awaiting, func() { w.connected = true }) },
		WroteRequest: func(httptrace.WroteRequestInfo) { w.report(executor.Awaiting, w.endUpload) },
	})
}

// report is how the transport's goroutines move the attempt to a phase.
func (w *watch) report(phase executor.Phase, note func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.over {
		note()
		w.arm(phase)
	} else if w.timer != nil && phase == executor.Transferring {
		w.arm(phase) // an upload that goes on keeps the answer from being idle
	}
}

func (w *watch) uploading() {
	w.report(executor.Transferring, func() {
		if w.uploadBegan.IsZero() {
			w.uploadBegan = time.Now()
		}
	})
}

func (w *watch) endUpload() {
	if !w.uploadBegan.IsZero() {
		w.call.Uploaded(time.Since(w.uploadBegan))
		w.uploadBegan = time.Time{}
	}
}

func (w *watch) enter(phase executor.Phase) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.arm(phase)
}

func (w *watch) arm(phase executor.Phase) {
	if w.ctx.Err() != nil {
		return // deadline stays the one that passed
	}
	w.disarm()
	// The caller's own deadline ends the context by itself.
	w.deadline = w.call.Deadline(phase, time.Now())
	if !w.deadline.At.IsZero() && w.deadline.Limit != outcome.LimitCaller {
		w.timer = time.AfterFunc(time.Until(w.deadline.At), func() { w.cancel(errExpired) })
	}
}

func (w *watch) disarm() {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}

// answered is called when the transport has returned. It reports whether the
// request provably never left.
func (w *watch) answered() (unsent bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.over = true
	w.disarm()
	w.endUpload()
	return w.dialling && !w.connected
}

// failure is the result of an attempt, or of its body, that ended with err.
func (w *watch) failure(err error, unsent bool) outcome.Result {
	w.mu.Lock()
	defer w.mu.Unlock()
	result := outcome.Broken(err)
	switch {
	case w.caller.Err() != nil:
		return outcome.Abandoned(w.caller.Err())
	case errors.Is(context.Cause(w.ctx), errExpired):
		result = w.deadline.Expired()
	case unsent:
		result = outcome.DialFailed(err)
	}
	result.Unsent = unsent
	return result
}

// pause stops the clock between reads, when any silence is the caller's.
func (w *watch) pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.disarm()
}

// finish ends the call with its answer's body.
func (w *watch) finish(problem outcome.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.disarm()
	w.call.Finish(problem)
}
