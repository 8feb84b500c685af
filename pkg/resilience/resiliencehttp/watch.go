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

// watch passes what net/http tells of an attempt on to its tracker, and cancels the
// request when that has expired.
type watch struct {
	caller context.Context
	ctx    context.Context
	cancel context.CancelCauseFunc

	// mu guards the rest, and the call while waiting.
	mu      sync.Mutex
	attempt *executor.Attempt
	// waiting is true while the transport has the request, and during each read of the
	// response's body. At other times the call may belong to another attempt.
	waiting bool
	timer   *time.Timer
	// over says that the transport has returned, so that its reports of a connection are late.
	over bool
	// conn stays nil if the transport does not report it.
	conn net.Conn
	// uploaded is how much of the request's body has been read, and sent says that it has all been written.
	uploaded int64
	sent     bool
	turn     executor.Turn
}

func newWatch(caller context.Context, attempt *executor.Attempt) *watch {
	w := &watch{caller: caller, attempt: attempt}
	w.ctx, w.cancel = context.WithCancelCause(caller)
	return w
}

// traced returns the context for a request.
func (w *watch) traced(hasBody bool) context.Context {
	trace := &httptrace.ClientTrace{
		GetConn:              func(string) { w.report(w.connecting) },
		GotConn:              func(info httptrace.GotConnInfo) { w.connected(info.Conn, hasBody) },
		GotFirstResponseByte: w.heard,
		Got1xxResponse: func(int, textproto.MIMEHeader) error {
			w.heard()
			return nil
		},
	}
	if hasBody {
		trace.Wait100Continue = w.readingBody
		trace.WroteRequest = func(httptrace.WroteRequestInfo) {
			w.uploadMoved(executor.Peer, func() { w.sent = true })
		}
	}
	return httptrace.WithClientTrace(w.ctx, trace)
}

// report has event tell the tracker what has happened, and sets the timer anew.
func (w *watch) report(event func(now time.Time)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return // whatever was cut off has made no progress
	}
	now := time.Now()
	event(now)
	if !w.waiting {
		return
	}
	w.attempt.WaitingOn(w.turn)
	if w.sent {
		w.attempt.Sent(now, w.uploaded)
	}
	switch wake, expired := w.attempt.Check(now); {
	case expired.Err != nil:
		w.cancel(errExpired)
	case wake.IsZero():
		w.stopTimer()
	case w.timer == nil:
		w.timer = time.AfterFunc(wake.Sub(now), func() { w.report(func(time.Time) {}) })
	default:
		w.timer.Reset(wake.Sub(now))
	}
}

func (w *watch) connecting(now time.Time) {
	if !w.over {
		w.uploaded, w.sent, w.turn = 0, false, executor.Peer
		w.attempt.Connecting(now)
	}
}

func (w *watch) connected(conn net.Conn, hasBody bool) {
	w.mu.Lock()
	if !w.over {
		w.conn = conn // even if the attempt has been cancelled, since it may yet be sent
	}
	w.mu.Unlock()
	w.report(func(now time.Time) {
		if w.over {
			return
		}
		w.attempt.Connected(now)
		if hasBody {
			w.attempt.Sending(socketOf(conn))
		}
	})
}

func (w *watch) heard() {
	w.report(func(now time.Time) {
		if w.waiting {
			w.attempt.Heard(now)
		}
	})
}

// readingBody says that the transport waits for the body's source, or holds the body back
// after "Expect: 100-continue".
func (w *watch) readingBody() {
	w.uploadMoved(executor.CallerToSend, func() {
		if w.conn == nil && w.waiting {
			w.attempt.Sending(nil)
		}
	})
}

// readBody follows readingBody.
func (w *watch) readBody(n int, eof bool) {
	w.uploadMoved(executor.Peer, func() {
		w.uploaded += int64(n)
		w.sent = w.sent || eof && w.conn == nil // such a transport will not say when it has written
	})
}

func (w *watch) uploadMoved(next executor.Turn, note func()) {
	w.report(func(now time.Time) {
		note()
		w.turn = next
		if w.waiting {
			w.attempt.Moved(now)
		}
	})
}

// resume starts the clock, for the round trip or for one read of the response's body.
func (w *watch) resume() {
	w.report(func(now time.Time) {
		w.waiting = true
		w.attempt.Heard(now)
	})
}

// pause stops the clock between reads, when any silence is the caller's.
func (w *watch) pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopWaiting()
}

// returned is called when the transport has returned.
func (w *watch) returned() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.over = true
	w.stopWaiting()
}

func (w *watch) stopWaiting() {
	w.waiting = false
	w.stopTimer()
}

func (w *watch) stopTimer() {
	if w.timer != nil {
		w.timer.Stop()
	}
}

// failure is the result of an attempt, or of its body, that ended with err.
func (w *watch) failure(err error) outcome.Result {
	w.mu.Lock()
	defer w.mu.Unlock()
	result := w.attempt.Failed(w.caller, err)
	if gaveUp := w.attempt.Call().GaveUp(w.caller); gaveUp != nil {
		result = w.attempt.Abandoned(gaveUp)
	}
	// A transport that dials again may have sent the request on its first connection.
	result.Unsent = result.Unsent && w.conn == nil
	if result.Is(outcome.UpstreamReset) && w.conn != nil && !errors.As(err, new(http2.StreamError)) {
		result.Connection = fmt.Sprintf("%p", w.conn)
	}
	return result
}

// finish ends the call with its answer's body.
func (w *watch) finish(problem outcome.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopWaiting()
	w.attempt.Call().Finish(problem)
}
