package http1

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/tcp"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Deliver implements dependency.Reply.
func (a *attempt) Deliver(marks header.List) {
	x, c := a.x, a.x.session
	if !x.upload.running() {
		x.call.ReleaseBody()
	}
	if a.unreadable {
		a.relayUnreadable()
		return
	}
	var edits header.Edits
	if a.link != nil && a.link.paired && (a.unfit || a.Retires()) {
		c.unpaired = true
	}
	if a.Call().Enforced() && a.response.Persistent && x.mustClose() {
		x.request.Persistent, edits = false, edits.Set("Connection", "close")
		x.end = closeLingering
	}
	if problem := a.copyResponse(edits, marks); problem.Err != nil {
		x.call.End(problem)
		x.Abort()
		return
	}

	// A dependency that answered early may not have read the rest of the request.
	a.unfit = a.unfit || !x.upload.read.Load()
	if a.upload != nil {
		a.upload.finish(dependency.UploadGrace)
	}
	uploaded := a.stopUpload()
	switch {
	case a.Response.Tunnel && uploaded:
		a.relay()
	case !x.upload.read.Load():
		x.end = closeLingering
	case !x.request.Persistent || !a.response.Persistent:
		x.end = max(x.end, x.closing())
	case a.link != nil:
		a.passStrayBody()
		a.release()
	}
}

// mustClose reports whether the answer is to end the caller's connection, which it would not
// otherwise. A caller that has sent further requests would lose those.
func (x *exchange) mustClose() bool {
	c := x.session
	redial := x.call.Redial && c.pair() == nil && time.Since(c.opened) >= dependency.MinLifetime
	return (c.unpaired || c.closeHungUp() || redial) && x.request.Persistent && x.upload.read.Load() && len(c.conn.Buffered()) == 0
}

func (a *attempt) relay() {
	x := a.x
	x.session.endCall()
	tcp.Relay(x.session.conn, a.link.Conn, a.Call(), &x.call)
	x.end = handedOver
}

// relayUnreadable leaves the rest of the connection to its two ends.
func (a *attempt) relayUnreadable() {
	x := a.x
	x.call.End(outcome.Result{})
	a.stopUpload()
	if x.session.writeHead(a.link.Buffered(), true, time.Time{}) != nil {
		x.Abort()
		return
	}
	a.link.Discard(len(a.link.Buffered()))
	a.relay()
}

// copyResponse sends the head with as much of the body as came with it, and
// then each piece as it comes.
func (a *attempt) copyResponse(edits header.Edits, marks header.List) outcome.Result {
	c, call, body := a.x.session, &a.x.call, &a.response.Body
	if a.held != nil {
		call.End(outcome.Result{})
		return a.wrote(c.writeHead(a.edited(a.held, edits, marks), true, a.Deadline().At))
	}
	c.readFrom(a.link.Conn)
	defer c.readFrom(nil)
	for head := len(a.response.Raw); ; head = 0 {
		body.Skip(a.link.Unseen())
		n, err := body.Scan(a.link.Buffered()[head:], call.Record)
		if err != nil {
			return outcome.Broken(err)
		}
		if body.Done() {
			if body.HasTrailers() {
				a.Response.Trailers = header.List{}
			}
			call.End(outcome.Result{})
		}
		if head > 0 {
			stray, _ := a.response.Stray.Scan(a.link.Buffered()[head+n:], nil) // passStrayBody meets any error
			n += stray
			err = c.writeHead(a.edited(a.link.Buffered()[:head+n], edits, marks), true, a.Deadline().At)
			a.link.Discard(head + n)
		} else {
			err = c.conn.Forward(a.link.Conn, n, a.Deadline().At)
		}
		if err != nil || body.Done() {
			return a.wrote(err)
		}

		a.Moved(time.Now())
		var unread int64
		if !call.Recording() {
			unread = body.Ahead()
		}
		problem := a.fill(c.ctx, unread)
		if body.UntilClose() && problem.Err != nil && errors.Is(problem.Err, io.EOF) {
			call.End(outcome.Result{})
			return outcome.Result{}
		}
		if problem.Err != nil {
			return problem
		}
		a.Moved(time.Now())
	}
}

// edited returns the bytes of the response, which begin with its head, as the caller is to get them.
func (a *attempt) edited(response []byte, edits header.Edits, marks header.List) []byte {
	if len(edits)+len(marks) == 0 {
		return response
	}
	statusLine, fields, _ := strings.Cut(a.response.Raw, "\n")
	a.out = append(append(a.out[:0], statusLine...), '\n')
	a.out = appendFields(appendUntouched(a.out, fields, edits), slices.Concat(marks, header.List(edits)))
	return append(append(a.out, "\r\n"...), response[len(a.response.Raw):]...)
}

// wrote is the result of a write to the caller.
func (a *attempt) wrote(err error) outcome.Result {
	switch {
	case err == nil:
		return outcome.Result{}
	case sock.Timeout(err):
		a.WaitingOn(executor.CallerToRead)
		return a.Failed(a.x.session.ctx, err)
	}
	return a.Abandoned(errCallerGone)
}

// passStrayBody passes on a body that a 204 or 304 announces, though it may have none (RFC 9112,
// section 6.3). Some servers send it, and some clients wait for it, so it is passed on until the
// caller shows that it does not.
func (a *attempt) passStrayBody() {
	c, l, body := a.x.session, a.link, a.response.Stray
	if body.Done() {
		return
	}
	l.SetReadDeadline(time.Time{})
	var listening sync.WaitGroup
	listening.Go(func() {
		if len(c.conn.Buffered()) == 0 {
			_ = c.conn.Fill() // the next read will meet any error again
		}
		l.InterruptRead()
	})
	c.readFrom(l.Conn)
	for {
		n, err := body.Scan(l.Buffered(), nil)
		if err != nil || c.conn.Forward(l.Conn, n, time.Now().Add(dependency.AnswerTimeout)) != nil || body.Done() || c.draining.Err() != nil {
			break
		}
		if err := l.Fill(); err != nil {
			if !sock.Timeout(err) {
				a.x.end = closeLingering // as the server has closed
			}
			break
		}
	}
	c.readFrom(nil)
	c.conn.InterruptRead()
	listening.Wait()
	c.conn.SetReadDeadline(time.Time{})
	// If none of it has come, the server is taken to send none. Another caller must not rely on that.
	a.unfit = a.unfit || !body.Done() && (body != a.response.Stray || body.Payload() > 0 || a.Shared())
}
