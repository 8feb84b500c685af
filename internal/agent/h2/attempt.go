package h2

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

const (
	// A server that shuts a connection down in good order has not failed, so a
	// stream that crossed its GOAWAY moves to another within the attempt, up to
	// maxMoves times.
	maxMoves = 3

	// statusWait is how long a gRPC answer's head is held back to see whether a
	// message or a failure follows.
	statusWait = time.Second
)

var errCallerGone = errors.New("the caller reset the stream")

// attempt is one try of a request, and then its dependency.Reply.
type attempt struct {
	*dependency.Attempt
	// The call's sleeper and request, unless the attempt is a hedge.
	*sleeper
	request *pipe

	x        *exchange
	link     *link
	stream   *stream
	response head
}

// Send implements dependency.Exchange.
func (x *exchange) Send(ctx context.Context, tracked *dependency.Attempt) (dependency.Reply, outcome.Result) {
	a := &x.first
	if tracked.Number() > 1 || tracked.Failover() {
		a = new(attempt)
	}
	a.Attempt, a.x, a.sleeper, a.request = tracked, x, x.sleeper, &x.request
	if a.Hedge() {
		a.sleeper, a.request = newSleeper(), &pipe{ended: true}
		defer a.alarm.Stop()
	}
	if a.Raced() {
		wake := a.wake
		defer context.AfterFunc(ctx, func() { signal(wake) })()
	}
	for moves := 0; ; moves++ {
		result := a.roundTrip(ctx)
		if result.Err == nil {
			return a, result
		}
		a.drop()
		if moves < maxMoves && errors.Is(result.Err, errGoneAway) && (a.Hedge() || x.call.Body.Hold()) {
			continue
		}
		if !a.Hedge() && result.Unsent && x.session.pairRetired() {
			a.LostOwnConnection()
		}
		return a, result
	}
}

// roundTrip sends the request on a new stream, and waits for the final response's head.
func (a *attempt) roundTrip(ctx context.Context) outcome.Result {
	x := a.x
	if result := x.session.open(ctx, a); result.Err != nil {
		return result
	}
	a.Uses(&a.link.History)
	switch {
	case !a.Hedge():
		a.request.send(a.stream, x.call.Body.Pieces())
	case len(a.Copy) > 0:
		a.request.send(a.stream, [][]byte{a.Copy})
	default:
		a.request.send(a.stream, nil)
	}
	a.request.done = x.head.ends
	if !x.head.ends {
		a.Sending(a.stream)
	}
	result := a.awaitResponse(ctx)
	if !result.Unsent {
		x.sent.Store(true)
	}
	return result
}

// fields returns the request's head as the dependency is to get it at now.
func (a *attempt) fields(now time.Time) header.List {
	if edits := a.Edits(make(header.Edits, 0, 4), now); len(edits) > 0 {
		return a.x.head.edited(edits)
	}
	return a.x.head.fields
}

// awaitResponse sends the request's body and passes interim responses on, until
// the final one begins.
func (a *attempt) awaitResponse(ctx context.Context) outcome.Result {
	s := a.stream
	for now := a.Since(); ; {
		if !a.Hedge() && !a.request.done && !a.request.stalled() && s.widened.Load() {
			a.x.call.ReleaseBody() // the server is reading it
		}
		if caller := a.x.caller; caller.widened.Load() {
			s.offer(caller.room())
		}
		if s.heard.Swap(false) {
			a.Heard(now)
		}
		a.moveRequest(now)
		wake, expired := a.Check(now)

		h, err := s.nextHead()
		switch {
		case ctx.Err() != nil:
			return a.Abandoned(errCallerGone)
		case err != nil:
			result := a.broken(ctx, err)
			result.Unsent = unprocessed(err)
			return result
		case h.status() >= http.StatusOK:
			a.accept(ctx, h, now)
			return outcome.Result{}
		case h.fields != nil:
			if a.Interim(now, h.status()) {
				a.x.caller.sendHead(h.fields, nil, false)
			}
		case expired.Err != nil:
			return expired
		default:
			now = a.sleep(now, wake)
		}
	}
}

// moveRequest passes on what it can of the request's body, and reports how far that has come.
func (a *attempt) moveRequest(now time.Time) (moved bool) {
	p, turn := a.request, executor.Peer
	if p.to == a.stream {
		moved, _ = p.move(a.x.tookRequest) // a failed caller shows in the context
	}
	if moved {
		a.Moved(now)
	}
	switch {
	case a.uploaded():
		a.Sent(now, a.x.call.Body.Size())
	case !p.stalled():
		turn = executor.CallerToSend
	}
	a.WaitingOn(turn)
	return moved
}

// uploaded reports whether the attempt has nothing more to send.
func (a *attempt) uploaded() bool { return a.request.done || a.request.to != a.stream }

// unprocessed reports whether a stream's failure proves that the server did not
// act on it (RFC 9113, section 8.7).
func unprocessed(err error) bool {
	return errors.Is(err, errGoneAway) || errors.Is(err, resetError{http2.ErrCodeRefusedStream})
}

// broken is the result when the dependency's stream fails. Its code is passed on
// if the caller's has to be reset.
func (a *attempt) broken(ctx context.Context, err error) outcome.Result {
	reset, _ := errors.AsType[resetError](err)
	if !a.Hedge() && reset.code != http2.ErrCodeNo && reset.code != http2.ErrCodeRefusedStream {
		a.x.reset = reset.code
	}
	result := a.Failed(ctx, err)
	if lost, ok := errors.AsType[lostError](err); ok {
		result.Connection = lost.connection
	}
	return result
}

// accept makes h the attempt's answer. A gRPC status that comes before any message
// is part of it, and is waited for if it could change the course.
func (a *attempt) accept(ctx context.Context, h head, now time.Time) {
	request, status := &a.x.call.Request, h.status()
	a.response = h
	a.Response = dependency.Response{Status: status, Fields: h.regular, Tunnel: request.Method == http.MethodConnect && status/100 == 2}
	if request.Kind != dependency.GRPC || status != http.StatusOK {
		return
	}
	until := a.Deadline().Sooner(executor.Deadline{At: now.Add(statusWait)})
	arrived := a.stream.peek()
	for arrived.bytes == 0 && !arrived.ended && arrived.err == nil && a.Replaceable() && a.uploaded() && ctx.Err() == nil && !until.Passed(now) {
		now = a.sleep(now, until.At)
		arrived = a.stream.peek()
	}
	if arrived.ended && arrived.bytes == 0 {
		a.Response.Trailers = trailersOf(h, arrived.trailers)
	}
}

// SetAside implements dependency.Reply. The stream gets no more of the request, nor its end.
func (a *attempt) SetAside() {
	a.stopSending()
	a.retireIfDue()
}

func (a *attempt) stopSending() {
	if a.request.to == a.stream {
		a.request.send(nil, nil)
	}
}

func (a *attempt) drop() {
	a.stopSending()
	a.stream.close(http2.ErrCodeCancel)
	a.stream = nil
}

// Close implements dependency.Reply.
func (a *attempt) Close() {
	a.drop()
	a.retireIfDue()
}

// retireIfDue keeps further calls off a link that has failed.
func (a *attempt) retireIfDue() {
	switch {
	case a.link == nil || !a.Retires():
	case a.link.Own:
		a.x.session.leave(http2.ErrCodeNo, nil)
	default:
		a.link.stop()
	}
}
