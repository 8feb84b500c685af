package http1

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

var (
	errCallerGone = errors.New("the caller closed the connection")
	errNoAnswer   = errors.New("the connection was closed before a response")
	errUnasked    = errors.New("switched protocols without being asked")
)

// Attempt implements dependency.Exchange.
func (x *exchange) Attempt(call *executor.Call, to upstream.Endpoint, keep int64) outcome.Result {
	l, now, result := x.connectTo(call, to)
	if l == nil {
		return result
	}
	if race := call.Race(); race != nil {
		defer context.AfterFunc(race, l.Close)()
		keep = max(keep, dependency.MaxHedgedBody)
	}
	if !call.Idempotent && !call.Read {
		keep = 0 // once sent, it is never sent again
	}
	x.upload.keep(keep)
	x.sent = true
	w := wait{exchange: x, Wait: call.Wait(executor.Awaiting, now), on: l}
	x.caller.waitingOn.Store(l)

	x.out = x.appendHead(x.out[:0], to.Authority)
	if x.upload.streamed {
		x.caller.Stop()
		w.Sending(l)
		x.upload.start(l, x.out, firstLook(call, now), x.caller.wake)
	} else {
		x.out = append(x.out, x.upload.whole...)
		result = w.ask(x.out)
	}
	if result.Err == nil {
		result = x.awaitResponse(&w)
	}
	w.followUpload()
	w.End(x.upload.callersTurn())
	if result.Err != nil {
		x.upload.stop()
		l.Close()
		return result
	}
	x.dropAnswer()
	x.answer, x.retired, x.finishPassed = l, false, w.finishPassed
	x.response, x.spare = x.spare, x.response
	x.call.Response = dependency.Response{Status: x.response.Status, Fields: x.response.Fields, Tunnel: x.response.Tunnel(x.request.Method)}
	return result
}

// connectTo returns a connection and the time, or the failed result.
func (x *exchange) connectTo(call *executor.Call, to upstream.Endpoint) (*link, time.Time, outcome.Result) {
	c, now := x.session, call.Now()
	if own := c.own; own != nil {
		c.own = nil
		if own.to == to && own.Quiet() {
			return own, now, outcome.Result{}
		}
		own.Close()
	}
	// A retry dials, since the pool may hold more connections to the same bad pod.
	if x.pooled && call.Attempts() == 1 {
		if l := c.server.pool.get(to, now); l != nil {
			return l, now, outcome.Result{}
		}
	}
	conn, result := c.server.Dialer.Attempt(&x.caller.Watch, call, to, upstream.HTTP1)
	if conn == nil {
		return nil, now, result
	}
	return &link{Conn: conn, to: to, retireAt: upstream.RetireAt()}, time.Now(), result
}

// awaitResponse passes interim responses on, and parses the final one into spare.
func (x *exchange) awaitResponse(w *wait) outcome.Result {
	for searched := 0; ; {
		buffered := w.on.Buffered()
		length := wire.HeadLength(buffered, searched)
		if length == 0 && wire.MayBeResponse(buffered) {
			if len(buffered) > 0 {
				w.Heard(time.Now())
			}
			searched = len(buffered)
			if result := w.fill(); result.Err != nil {
				return result
			}
			continue
		}
		err := x.spare.Parse(string(buffered[:length]), x.request.Method)
		if err == nil && x.spare.Status == http.StatusSwitchingProtocols && !x.request.Upgrade {
			err = errUnasked
		}
		if err != nil {
			return outcome.Broken(fmt.Errorf("invalid response: %w", err))
		}
		if !x.spare.Interim() {
			return outcome.Result{}
		}
		w.Heard(time.Now())
		if x.call.Interim(x.spare.Status) && x.caller.writeHead(buffered[:length], false, w.Deadline().At) != nil {
			return outcome.Abandoned(errCallerGone)
		}
		w.on.Discard(length)
		searched = 0
	}
}

// readFailure is the result when reading from the dependency fails.
func (w *wait) readFailure(err error) outcome.Result {
	switch {
	case w.finishPassed:
		return outcome.Abandoned(err) // the dependency may have taken the caller's half-close for that
	case errors.Is(err, sock.ErrBufferFull):
		err = fmt.Errorf("invalid response: %w", header.ErrTooLarge)
	case errors.Is(err, io.EOF) && !w.inBody:
		err = errNoAnswer
	}
	return outcome.Broken(err)
}
