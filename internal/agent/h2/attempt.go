package h2

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

const (
	// A server that shuts a connection down in good order has not failed, so a
	// stream that crossed its GOAWAY moves to another within the attempt, up to
	// maxMoves times. Any request keeps enough of its body for that.
	maxMoves    = 3
	keepForMove = 64 << 10

	// statusPatience is how long a gRPC answer's head is held back to see
	// whether a message or a failure follows.
	statusPatience = time.Second
)

var errCallerGone = errors.New("the caller reset the stream")

// Attempt implements dependency.Exchange.
func (x *exchange) Attempt(call *executor.Call, to upstream.Endpoint, keep int64) outcome.Result {
	x.keep = keep
	ctx := x.ctx
	if race := call.Race(); race != nil {
		wake := x.wake
		ctx = race
		defer context.AfterFunc(race, func() { signal(wake) })()
	}
	for moves := 0; ; moves++ {
		x.replay.Limit(max(keep, keepForMove, dependency.MaxHedgedBody))
		s, result := x.session.server.open(ctx, call, poolKey{to, call.Enforced(), x.rival}, call.Now(), func(now time.Time) opening { return x.opening(call, to, now) })
		if s == nil {
			return result
		}
		x.request.send(s, x.replay.Pieces())
		x.request.done = x.head.ends

		result = x.awaitResponse(call, s)
		x.sent = x.sent || !result.Unsent
		if result.Err == nil {
			return result
		}
		if call.Enforced() && result.Outcome == outcome.Failure && result.Err.Limit != outcome.LimitCaller {
			s.conn.stop()
		}
		s.close(http2.ErrCodeCancel)
		x.request.done = true
		if moves == maxMoves || !errors.Is(result.Err, errGoneAway) || !x.replay.Hold() {
			return result
		}
	}
}

// opening returns the request's head as the dependency is to get it now.
func (x *exchange) opening(call *executor.Call, to upstream.Endpoint, now time.Time) opening {
	o := opening{fields: x.head.fields, ends: x.head.ends, bodiless: x.call.Request.Method == http.MethodHead, wake: x.wake}
	reduce := call.Enforced() && !call.CallerDeadline.IsZero()
	if !reduce && to.TLS == nil && to.Authority == "" {
		return o
	}
	o.fields = slices.Clone(o.fields)
	for i := range o.fields {
		switch field := &o.fields[i]; {
		case field.Name == ":scheme" && to.TLS != nil:
			field.Value = "https"
		case (field.Name == ":authority" || field.Name == "host") && to.Authority != "":
			field.Value = to.Authority
		case field.Name == "grpc-timeout" && reduce:
			field.Value = formatTimeout(call.CallerDeadline.Sub(now))
		}
	}
	return o
}

// awaitResponse sends the request's body and passes interim responses on, until
// the final one begins.
func (x *exchange) awaitResponse(call *executor.Call, s *stream) outcome.Result {
	now := call.Now()
	wait := x.beginWait(call, executor.Awaiting, s, now)
	defer func() { wait.End(!x.request.stalled()) }()
	for {
		x.dropNeedlessReplay(call, s)
		if s.heard.Swap(false) {
			wait.Heard(now)
		}
		deadline, wake := x.checkWait(&wait, x.moveRequest(), now)

		h, err := s.nextHead()
		switch {
		case x.ctx.Err() != nil:
			return x.interrupted(call, outcome.Abandoned(errCallerGone))
		case call.Outrun():
			return outcome.Abandoned(nil)
		case err != nil:
			result := x.broken(call, err)
			result.Unsent = unprocessed(err)
			return result
		case h.status() >= http.StatusOK:
			x.accept(call, s, h, deadline.Sooner(executor.Deadline{At: now.Add(statusPatience)}))
			return outcome.Result{}
		case h.fields != nil:
			wait.Heard(now)
			x.inform(h)
		case deadline.Passed(now):
			return x.expired(deadline)
		default:
			now = x.sleep(now, wake.At)
		}
	}
}

// dropNeedlessReplay gives up a body that was kept only in case of a refusal, once
// the server is reading it.
func (x *exchange) dropNeedlessReplay(call *executor.Call, s *stream) {
	if !call.Idempotent && !call.Read && !x.request.done && !x.request.stalled() && s.peek().beingRead {
		x.replay.Drop()
	}
}

// unprocessed reports whether a stream's failure proves that the server did not
// act on it (RFC 9113, section 8.7).
func unprocessed(err error) bool {
	return errors.Is(err, errGoneAway) || errors.Is(err, resetError{http2.ErrCodeRefusedStream})
}

func (x *exchange) inform(h head) {
	if x.call.Interim(h.status()) {
		x.caller.sendHead(h.fields, nil, false)
	}
}

// accept makes h the call's answer. A gRPC status that comes before any message
// is part of it, and is waited for until patience if it could change the course.
func (x *exchange) accept(call *executor.Call, s *stream, h head, patience executor.Deadline) {
	x.answer.close(http2.ErrCodeCancel)
	x.answer, x.response = s, h
	status := h.status()
	x.call.Response = dependency.Response{
		Status: status, Fields: h.regular,
		Tunnel: x.call.Request.Method == http.MethodConnect && status/100 == 2,
	}
	if x.call.Request.Kind != dependency.GRPC || status != http.StatusOK {
		return
	}
	arrived := s.peek()
	for arrived.bytes == 0 && !arrived.ended && arrived.err == nil && x.call.Replaceable && x.request.done && x.ctx.Err() == nil && !call.Outrun() {
		now := time.Now()
		if patience.Passed(now) {
			return
		}
		x.sleep(now, patience.At)
		arrived = s.peek()
	}
	if arrived.ended && arrived.bytes == 0 {
		x.call.Response.Trailers = trailersOf(h, arrived.trailers)
	}
}
