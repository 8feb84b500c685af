package http1

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/tcp"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

// Deliver implements dependency.Exchange.
func (x *exchange) Deliver(call *executor.Call, marks header.List) {
	x.upload.replay.Limit(0)
	if !x.upload.running() {
		x.upload.replay.Drop()
	}
	x.caller.waitingOn.Store(x.answer)
	w := wait{exchange: x, Wait: call.Wait(executor.Transferring, call.Now()), on: x.answer, inBody: true, finishPassed: x.finishPassed}
	if x.upload.streamed {
		w.Sending(x.answer)
	}
	if problem := x.copyResponse(&w, marks); problem.Err != nil {
		x.call.End(problem)
		x.Abort()
		return
	}

	// A dependency that answered early may not have read the rest of the request.
	reusable := x.upload.read.Load() && !x.retired && !w.finishPassed && call.Result().Outcome != outcome.Failure
	x.caller.Stop()
	x.upload.finish(dependency.UploadGrace)
	uploaded := x.upload.stop() == uploadOver
	persistent := x.request.Persistent && x.response.Persistent
	switch {
	case x.call.Response.Tunnel && uploaded:
		tcp.Relay(x.session.conn, x.answer.Conn, call, false, x.call.End)
		x.end = handedOver
	case !x.upload.read.Load():
		x.end = closeLingering
	case !persistent || x.call.Response.Tunnel:
		x.end = x.closing()
	case reusable && uploaded:
		x.release(w.Since())
	}
}

// copyResponse sends the head with as much of the body as came with it, and
// then each piece as it comes.
func (x *exchange) copyResponse(w *wait, marks header.List) outcome.Result {
	from, body := x.answer, &x.response.Body
	for head := len(x.response.Raw); ; head = 0 {
		body.Skip(from.Unseen())
		n, err := body.Scan(from.Buffered()[head:], x.call.Record)
		if err != nil {
			return outcome.Broken(err)
		}
		if body.Done() {
			if body.HasTrailers() {
				x.call.Response.Trailers = header.List{}
			}
			x.call.End(outcome.Result{})
		}
		deadline := w.Deadline()
		if err := x.forward(head+n, head, marks, deadline.At); sock.Timeout(err) {
			return deadline.ExpiredByCaller()
		} else if err != nil {
			return outcome.Abandoned(errCallerGone)
		}
		if body.Done() {
			return outcome.Result{}
		}

		w.Moved(time.Now())
		w.unread = 0
		if !x.call.Recording() {
			w.unread = body.Ahead()
		}
		problem := w.fill()
		if body.UntilClose() && problem.Err != nil && errors.Is(problem.Err, io.EOF) {
			x.call.End(outcome.Result{})
			return outcome.Result{}
		}
		if problem.Err != nil {
			return problem
		}
		w.Moved(time.Now())
	}
}

// forward consumes what is unseen of the answer or else its next n bytes, of
// which the first head are its head.
func (x *exchange) forward(n, head int, marks header.List, deadline time.Time) error {
	if head == 0 {
		return x.session.conn.Forward(x.answer.Conn, n, deadline)
	}
	defer x.answer.Discard(n)
	p := x.answer.Buffered()[:n]
	if len(marks) > 0 {
		fields := strings.TrimSuffix(strings.TrimSuffix(x.response.Raw, "\n"), "\r")
		marked := appendFields([]byte(fields), marks)
		p = append(append(marked, "\r\n"...), p[head:]...)
	}
	return x.caller.writeHead(p, true, deadline)
}

// release keeps the dependency's connection for another call: anybody's, or
// else this caller's next.
func (x *exchange) release(now time.Time) {
	c, l := x.session, x.answer
	x.answer = nil
	l.SetReadDeadline(time.Time{})
	l.EndBulk()
	c.authenticated = c.authenticated ||
		x.response.Status == http.StatusUnauthorized && authenticatesConnection(x.response.Fields, "www-authenticate")
	if c.authenticated || !x.pooled {
		c.own = l
	} else {
		c.server.pool.put(l, x.response.Fields, now)
	}
}

// closing returns how to close a connection whose request was read whole.
func (x *exchange) closing() ending {
	if len(x.session.conn.Buffered()) > 0 || x.request.Persistent {
		return closeLingering // more requests may be on their way
	}
	return closeNow
}

// Answer implements dependency.Exchange.
func (x *exchange) Answer(answer *dependency.Answer) {
	x.caller.Stop()
	x.upload.stop()
	if !x.upload.read.Load() {
		x.request.Persistent, x.end = false, closeLingering
	} else if !x.request.Persistent {
		x.end = x.closing()
	}
	x.writeAnswer(answer)
}

func (x *exchange) writeAnswer(answer *dependency.Answer) {
	out := strconv.AppendInt(append(x.out[:0], "HTTP/1.1 "...), int64(answer.Status), 10)
	out = append(append(append(out, ' '), http.StatusText(answer.Status)...), "\r\n"...)
	out = appendFields(out, answer.Fields)
	if answer.HasBody() {
		out = appendField(out, "Content-Length", strconv.Itoa(len(answer.Body)))
	}
	if !x.request.Persistent {
		out = appendField(out, "Connection", "close")
	} else if x.request.HTTP10() {
		out = appendField(out, "Connection", "keep-alive")
	}
	out = append(out, "\r\n"...)
	if answer.HasBody() && x.request.Method != http.MethodHead {
		out = append(out, answer.Body...)
	}
	x.out = out
	if x.caller.writeHead(out, true, time.Now().Add(dependency.AnswerTimeout)) != nil {
		x.end = closeNow
	}
}

// Abort implements dependency.Exchange.
func (x *exchange) Abort() {
	x.caller.Stop()
	x.upload.stop()
	if errors.Is(x.upload.err, wire.ErrChunked) && !x.caller.answering {
		x.end = x.badRequest(http.StatusBadRequest, x.upload.err)
		return
	}
	x.session.conn.Abort()
	x.end = closeNow
}

func (x *exchange) badRequest(status int, cause error) ending {
	x.request.Persistent = false
	x.writeAnswer(dependency.BadRequest(status, cause, x.sent))
	return closeLingering
}
