package resiliencehttp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"net/textproto"
	"sync"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

var errExpired = errors.New("a timeout of the resilience policy expired")

// watch follows one attempt through its phases, and cancels it at their deadlines.
type watch struct {
	caller context.Context
	ctx    context.Context
	cancel context.CancelCauseFunc

	// mu guards the rest, and the call while waiting.
	mu   sync.Mutex
	call *executor.Call
	// waiting is true while the transport has the request, and during each read of the
	// response's body. At other times the call may belong to another attempt.
	waiting bool
	wait    executor.Wait
	timer   *time.Timer
	// expired has an Err once a timeout has ended the attempt.
	expired outcome.Result

	// A transport that reports neither a dial nor a connection may have sent the request.
	dialling bool
	conn     net.Conn
	// over says that the transport has returned, so that its reports of either are late.
	over   bool
	upload uploadState
}

// uploadState is how far the request's body has come.
type uploadState struct {
	begun, ended bool
	// callersTurn says that the transport waits for the body's source, or holds the body
	// back after "Expect: 100-continue".
	callersTurn bool
	size        int64
	socket      executor.Upload // may be nil
}

func newWatch(caller context.Context, call *executor.Call) *watch {
	w := &watch{caller: caller, call: call}
	w.ctx, w.cancel = context.WithCancelCause(caller)
	return w
}

// traced returns the context for a request.
func (w *watch) traced(hasBody bool) context.Context {
	trace := &httptrace.ClientTrace{
		GetConn:              func(string) { w.connecting() },
		GotConn:              func(info httptrace.GotConnInfo) { w.connected(info.Conn, hasBody) },
		GotFirstResponseByte: w.heard,
		Got1xxResponse: func(int, textproto.MIMEHeader) error {
			w.heard()
			return nil
		},
	}
	if hasBody {
		trace.Wait100Continue = w.readingBody
		trace.WroteRequest = func(httptrace.WroteRequestInfo) { w.wroteBody() }
	}
	return httptrace.WithClientTrace(w.ctx, trace)
}

func (w *watch) connecting() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.over {
		w.dialling, w.upload = true, uploadState{}
		w.begin(executor.Connecting)
	}
}

func (w *watch) connected(conn net.Conn, hasBody bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.over {
		w.conn = conn
		if hasBody {
			w.upload = uploadState{begun: true, socket: socketOf(conn)}
		}
		w.begin(executor.Awaiting)
	}
}

func (w *watch) heard() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting {
		w.wait.Heard(time.Now()) // the timer will find the later deadline
	}
}

func (w *watch) readingBody() {
	w.uploadMoved(func(u *uploadState) { u.begun, u.callersTurn = true, true })
}

// readBody follows readingBody.
func (w *watch) readBody(n int, eof bool) {
	w.uploadMoved(func(u *uploadState) {
		u.callersTurn = false
		u.size += int64(n)
		u.ended = u.ended || eof && w.conn == nil // such a transport will not say when it has written
	})
}

func (w *watch) wroteBody() {
	w.uploadMoved(func(u *uploadState) { u.ended, u.callersTurn = true, false })
}

func (w *watch) uploadMoved(change func(*uploadState)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return // the upload was cut off, which is no progress
	}
	change(&w.upload)
	if w.waiting {
		now := time.Now()
		w.wait.Moved(now)
		w.followUpload(now)
		w.check(now)
	}
}

// followUpload tells the wait whether the request's body is being sent.
func (w *watch) followUpload(now time.Time) {
	if w.upload.begun {
		w.wait.Sending(w.upload.socket)
	}
	if w.upload.ended {
		w.wait.Sent(now, w.upload.size)
	}
}

// enter begins a wait.
func (w *watch) enter(phase executor.Phase) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.begin(phase)
}

func (w *watch) begin(phase executor.Phase) {
	now := time.Now()
	w.waiting, w.wait = true, w.call.Wait(phase, now)
	w.followUpload(now)
	w.check(now)
}

// check cancels the attempt if its deadline has passed, and else sets the timer.
func (w *watch) check(now time.Time) {
	deadline, wake := w.wait.Check(now)
	switch {
	case w.ctx.Err() != nil, wake.At.IsZero(), wake.Limit == outcome.LimitCaller:
		w.stopTimer() // the caller's own deadline ends the context by itself
	case deadline.Passed(now):
		w.expired = deadline.Expired()
		if w.upload.callersTurn {
			w.expired = deadline.ExpiredByCaller()
		}
		w.cancel(errExpired)
	case w.timer == nil:
		w.timer = time.AfterFunc(wake.At.Sub(now), w.wake)
	default:
		w.timer.Reset(wake.At.Sub(now))
	}
}

func (w *watch) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting {
		w.check(time.Now())
	}
}

func (w *watch) stopTimer() {
	if w.timer != nil {
		w.timer.Stop()
	}
}

func (w *watch) stopWaiting() {
	w.waiting = false
	w.stopTimer()
}

// returned is called when the transport has returned.
func (w *watch) returned() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.over = true
	w.wait.End(w.upload.callersTurn)
	w.stopWaiting()
}

// failure is the result of an attempt, or of its body, that ended with err.
func (w *watch) failure(err error) outcome.Result {
	w.mu.Lock()
	defer w.mu.Unlock()
	unsent := w.dialling && w.conn == nil
	result := outcome.Broken(err)
	switch gaveUp := w.call.GaveUp(w.caller); {
	case gaveUp != nil:
		result = outcome.Abandoned(gaveUp)
	case w.expired.Err != nil:
		result = w.expired
		result.Unreachable = unsent
	case unsent:
		result = outcome.DialFailed(err)
	case w.conn != nil && !errors.As(err, new(http2.StreamError)):
		result.Connection = fmt.Sprintf("%p", w.conn)
	}
	result.Unsent = unsent
	return result
}

// pause stops the clock between reads, when any silence is the caller's.
func (w *watch) pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopWaiting()
}

// finish ends the call with its answer's body.
func (w *watch) finish(problem outcome.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopWaiting()
	w.call.Finish(problem)
}
