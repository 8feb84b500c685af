package http1

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

var (
	errCallerGone = errors.New("the caller closed the connection")
	errNoAnswer   = errors.New("the connection was closed before a response")
	errUnasked    = errors.New("switched protocols without being asked")
)

// attempt is one try of a request, and then its dependency.Reply.
type attempt struct {
	*dependency.Attempt
	x *exchange
	// link is nil once it has been closed or given back. The response's head stays buffered
	// there until it is delivered, unless held has the whole response.
	link     *link
	response wire.Response
	held     []byte
	// upload is nil unless this attempt streams the request's body.
	upload *upload
	// unfit says that the connection must not be used again, and finishPassed that it has
	// been told of the caller's half-close.
	unfit, finishPassed bool
	// unreadable says that the answer is not HTTP as the agent knows it, and is relayed as it is.
	unreadable bool

	out []byte // for heads that are put together
}

// Send implements dependency.Exchange.
func (x *exchange) Send(ctx context.Context, tracked *dependency.Attempt) (dependency.Reply, outcome.Result) {
	a := &x.first
	if tracked.Number() > 1 || tracked.Failover() {
		a = new(attempt)
	}
	a.Attempt, a.x = tracked, x
	reused, result := a.connect(ctx)
	if a.link == nil {
		return nil, result
	}
	a.Uses(&a.link.History)
	if !a.Hedge() && !a.Failover() {
		if standby := x.session.pair(); standby != nil {
			defer time.AfterFunc(standbyLimit, standby.giveUp).Stop()
		}
	}
	if a.Raced() {
		defer context.AfterFunc(ctx, a.link.InterruptRead)()
	}

	result = a.roundTrip(ctx)
	if result.Err == nil {
		a.Response = dependency.Response{Status: a.response.Status, Fields: a.response.Fields, Tunnel: a.unreadable || a.response.Tunnel(x.request.Method)}
		return a, result
	}
	if reused && result.Is(outcome.UpstreamReset) && len(a.link.Buffered()) == 0 {
		a.LostOwnConnection()
	}
	if !a.Hedge() {
		x.closedCleanly = errors.Is(result.Err, errNoAnswer)
	}
	a.Close()
	return nil, result
}

// connect sets the link, or returns the failed result. reused says that the caller has used it before.
func (a *attempt) connect(ctx context.Context) (reused bool, result outcome.Result) {
	if !a.Hedge() {
		a.link = a.x.session.takeLink(a.Attempt)
	}
	if a.link != nil {
		return a.link.Own, result
	}
	conn, result := a.Connect(ctx, upstream.HTTP1)
	if conn != nil {
		a.link = newLink(conn, a.To)
	}
	return false, result
}

// roundTrip sends the request, and waits for the final response's head.
func (a *attempt) roundTrip(ctx context.Context) outcome.Result {
	x, body := a.x, a.Copy
	a.out = x.appendHead(a.out[:0], a.Attempt)
	if !a.Hedge() {
		x.sent, body = true, x.upload.whole
		x.session.readFrom(a.link.Conn)
		defer x.session.readFrom(nil)
	}
	if !a.Hedge() && x.upload.streamed {
		if len(x.call.Body.Pieces()) == 0 {
			x.call.ReleaseBody()
		}
		a.upload = &x.upload
		a.Sending(a.link)
		a.upload.start(a.link, a.out, a.firstLook(), a.link.InterruptRead)
	} else {
		a.out = append(a.out, body...)
		if result := a.ask(ctx, a.out); result.Err != nil {
			return result
		}
	}
	defer a.followUpload()
	return a.awaitResponse(ctx)
}

// awaitResponse passes interim responses on, and parses the final one.
func (a *attempt) awaitResponse(ctx context.Context) outcome.Result {
	request := &a.x.request
	for searched := 0; ; {
		buffered := a.link.Buffered()
		length := wire.HeadLength(buffered, searched)
		if length == 0 && wire.MayBeResponse(buffered) && len(buffered) < header.MaxBytes {
			if len(buffered) > 0 {
				a.Heard(time.Now())
			}
			searched = len(buffered)
			if result := a.fill(ctx, 0); result.Err != nil {
				return result
			}
			continue
		}
		err := a.response.Parse(string(buffered[:length]), request.Method)
		switch {
		case length == 0 && len(buffered) >= header.MaxBytes:
			err = header.ErrTooLarge
		case err == nil && a.response.Status == http.StatusSwitchingProtocols && !request.Upgrade:
			err = errUnasked
		}
		switch {
		case err != nil && !a.Call().Enforced() && !a.x.session.entry.Proxied():
			// Where no rule is enforced, judging it is left to the caller.
			a.unreadable, a.response = true, wire.Response{Status: http.StatusBadGateway}
			return outcome.Result{}
		case err != nil:
			return outcome.Broken(fmt.Errorf("invalid response: %w", err))
		case !a.response.Interim():
			return outcome.Result{}
		case a.Interim(time.Now(), a.response.Status) && a.x.session.writeHead(buffered[:length], false, a.Deadline().At) != nil:
			return a.Abandoned(errCallerGone)
		}
		a.link.Discard(length)
		searched = 0
	}
}

// stopUpload reports whether all of the request had been sent.
func (a *attempt) stopUpload() bool {
	if a.upload != nil {
		a.unfit = a.upload.stop() != uploadOver || a.unfit
		a.upload = nil
	}
	return !a.unfit
}

// SetAside implements dependency.Reply. It takes in an answer that is short and prompt, and
// lets go of the connection: a server that attends to one at a time would not take the next
// attempt before.
func (a *attempt) SetAside() {
	uploaded := a.stopUpload()
	a.link.SetReadDeadline(time.Now().Add(promptly))
	body, scanned := a.response.Body, len(a.response.Raw)
	for {
		n, err := body.Scan(a.link.Buffered()[scanned:], nil)
		scanned += n
		if err != nil || body.Done() || a.link.Fill() != nil {
			break
		}
	}
	if !body.Done() {
		if !uploaded {
			a.link.CloseWrite()
		}
		a.unfit = true
		return
	}
	a.held = bytes.Clone(a.link.Buffered()[:scanned])
	a.link.Discard(scanned)
	a.release()
}

// reusable reports whether the connection can carry another request once the response has ended.
func (a *attempt) reusable() bool {
	return !a.unfit && !a.finishPassed && a.x.request.Persistent && a.response.Persistent && !a.Retires()
}

// release lets go of a connection whose response has ended.
func (a *attempt) release() {
	c, l := a.x.session, a.link
	if !a.reusable() {
		a.Close()
		return
	}
	a.link = nil
	l.SetReadDeadline(time.Time{})
	l.EndBulk()
	l.idleSince = a.Since()
	c.authenticated = c.authenticated ||
		a.response.Status == http.StatusUnauthorized && authenticatesConnection(a.response.Fields, "www-authenticate")
	if a.Shared() && !c.authenticated && !l.Own {
		c.server.pool.put(l, a.response.Fields)
	} else {
		c.keepLink(l, a.Failover())
	}
}

// Close implements dependency.Reply.
func (a *attempt) Close() {
	a.stopUpload()
	if a.link != nil {
		a.x.session.closeLink(a.link)
		a.link = nil
	}
}
